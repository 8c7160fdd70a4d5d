import { createReadStream } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { join } from 'node:path';
import { replaceFiles, unlessMissing } from '#base/disk';
import type { Change } from '#protocol';
import { classifyByproducts, listFolders } from './byproducts.js';
import { readOrigin, type RepoContext, writeOrigin } from './context.js';
import { openKeptIndex, writeWorkTree } from './kept-index.js';
import {
  fileIn,
  findIgnored,
  joined,
  listFiles,
  listWritten,
  markTime,
  readStartMark,
  requireOpen,
  split,
  toBytes,
  toText,
} from './listing.js';
import { type ByteString, type ObjectStore, withStore } from './store.js';

const SUBMODULE_MODE = '160000';
const MAX_PATCH_MB = 256;
const MAX_CHANGES = 10_000;

interface TreeRecord {
  path: ByteString;
  /** As `git ls-tree` writes it. */
  line: ByteString;
}

/** Files that no patch holds. Caches are not listed. */
export interface LeftOut {
  /** Those that git ignores, and those of environments. */
  ignored: string[];
  inSubmodules: string[];
}

/** Stores the files, and gives their tree's id. The index is new, so no timestamp is trusted. */
export async function writeTree(store: ObjectStore, paths: ByteString[]): Promise<string> {
  const tree = await store.read({
    script: `git update-index --add --remove --replace -z --stdin
      git write-tree
      rm -f "$GIT_DIR/index"`,
    input: joined(paths),
  });
  return tree.trim();
}

export async function readTrees(store: ObjectStore, trees: string[]): Promise<TreeRecord[]> {
  if (trees.length === 0) return [];
  const script = 'for tree; do git ls-tree -r -z "$tree"; done';
  const lines = split(await store.read({ script, args: [...new Set(trees)] }));
  return lines.map((line) => ({ line, path: line.slice(line.indexOf('\t') + 1) }));
}

export function isSubmodule({ line }: TreeRecord): boolean {
  return line.startsWith(SUBMODULE_MODE);
}

/** Stores the work in the workspace. Files of the `tracked` trees count even if they are ignored. */
export async function captureTree(store: ObjectStore, tracked: string[]): Promise<string> {
  return (await captureWork(store, tracked)).tree;
}

/** As `captureTree`, and says what it skipped. The `given` files do not count as byproducts. */
export async function captureWork(
  store: ObjectStore,
  tracked: string[],
  given: string[] = [],
): Promise<{ tree: string; skipped: LeftOut }> {
  const [index, listing, entries] = await Promise.all([
    openKeptIndex(store),
    listFiles(store),
    readTrees(store, tracked),
  ]);
  const trackedPaths = new Set(entries.map(({ path }) => path));
  const files = [...listing.files, ...listing.closed.map(fileIn)];
  const classify = classifyByproducts(files, new Set([...trackedPaths, ...given.map(toBytes)]));
  const untracked = files.filter((path) => !trackedPaths.has(path) && !classify(path));
  const ignored = await findIgnored(store, untracked);
  // A patch cannot reach into a submodule, so each stays as it was cloned.
  const submodules = entries.filter(isSubmodule);
  const prefixes = submodules.map(({ path }) => `${path}/`);

  const work = new Set<ByteString>();
  const skipped: LeftOut = { ignored: [], inSubmodules: [] };
  for (const path of files) {
    const byproduct = classify(path);
    if (byproduct === 'cache') continue;
    if (byproduct || ignored.has(path)) skipped.ignored.push(path);
    else if (prefixes.some((prefix) => path.startsWith(prefix))) skipped.inSubmodules.push(path);
    else work.add(path);
  }
  const needed = listFolders([...trackedPaths, ...work]);
  requireOpen(listing.closed.filter((folder) => needed.has(folder)));
  const records = submodules.map(({ line }) => line);
  return { tree: await writeWorkTree(store, index, work, records), skipped };
}

/** Notes the model's start for `findLeftOut`, with the files that the submodules then hold. */
export async function markStart(
  repo: RepoContext,
  baseline: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const gitmodules = await unlessMissing(lstat(join(repo.workspace.root, '.gitmodules')));
  if (baseline === undefined || !gitmodules) return markTime(repo, 'start');
  const { skipped } = await withStore(repo, signal, (store) => captureWork(store, [baseline]));
  return markTime(repo, 'start', skipped.inSubmodules);
}

/** Those of the skipped files that the job wrote, and the submodules' files that it deleted. */
export async function findLeftOut(
  repo: RepoContext,
  store: ObjectStore,
  { ignored, inSubmodules }: LeftOut,
  until?: 'check',
): Promise<LeftOut> {
  const present = new Set([...ignored, ...inSubmodules]);
  const deleted = (await readStartMark(repo)).filter((path) => !present.has(path));
  const written = present.size > 0 ? await listWritten(store, until) : new Set();
  const keep = (paths: ByteString[]): ByteString[] => paths.filter((path) => written.has(path));
  return {
    ignored: keep(ignored).toSorted().map(toText),
    inSubmodules: [...keep(inSubmodules), ...deleted].toSorted().map(toText),
  };
}

export async function changesBetween(
  store: ObjectStore,
  from: string,
  to: string,
): Promise<Change[]> {
  if (from === to) return [];
  const script = 'git diff-tree -r -z --name-status "$1" "$2"';
  const listing = await store.read({ script, args: [from, to] });
  return [...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status, path = '']) => ({
    path: toText(path),
    change: status === 'A' ? 'added' : status === 'D' ? 'deleted' : 'modified',
  }));
}

/** Stores the workspace's present state, and gives its id. `given` are the request's files. */
export function snapshot(
  repo: RepoContext,
  signal: AbortSignal,
  given: string[] = [],
): Promise<string> {
  return withStore(repo, signal, async (store) => {
    const origin = await readOrigin(repo);
    const { tree } = await captureWork(store, origin ? [origin.tree] : [], given);
    if (!origin) await writeOrigin(repo, { tree });
    return tree;
  });
}

/**
 * Stores the job's patch and the session's, and lists the first of the job's changes, by path.
 * Ignored files count as left out only if `checked` says that a check has passed with them.
 */
export function writeDiff(
  repo: RepoContext,
  { baseline, job, checked }: { baseline: string; job: string; checked?: boolean },
  signal: AbortSignal,
): Promise<{ changes: Change[]; leftOut: LeftOut }> {
  return withStore(repo, signal, async (store) => {
    const starts = { job: baseline, clone: (await readOrigin(repo))?.tree ?? baseline };
    const { tree: now, skipped } = await captureWork(store, [starts.clone, starts.job]);
    for (const since of ['job', 'clone'] as const) {
      const isRepeat = since === 'clone' && starts.clone === starts.job;
      const content = isRepeat
        ? streamFile(patchPath(repo.folder, job, 'job'))
        : streamPatch(store, starts[since], now);
      const path = patchPath(repo.folder, job, since);
      await replaceFiles([{ path, content }], repo.workspace.staging);
    }
    const changes = (await changesBetween(store, baseline, now)).slice(0, MAX_CHANGES);
    const leftOut = checked
      ? await findLeftOut(repo, store, skipped, 'check')
      : await findLeftOut(repo, store, { ...skipped, ignored: [] });
    return { changes, leftOut };
  });
}

export async function* streamPatch(
  store: ObjectStore,
  from: string,
  to: string,
): AsyncIterable<Uint8Array> {
  if (from === to) return;
  const script = 'git diff-tree -r -p --binary "$1" "$2"';
  yield* store.stream({ script, args: [from, to] }, MAX_PATCH_MB);
}

/** Opens the file at the first read, so that a write which fails before then leaves nothing open. */
async function* streamFile(path: string): AsyncIterable<Uint8Array> {
  yield* createReadStream(path);
}

/** Where `writeDiff` puts a patch. The file is empty if nothing changed. */
export function patchPath(folder: string, job: string, since: 'job' | 'clone'): string {
  return join(folder, 'patches', `${job}.since-${since}.patch`);
}
