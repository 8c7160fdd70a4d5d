import { join } from 'node:path';
import { replaceFiles } from '#base/disk';
import type { Change } from '#protocol';
import { readOrigin, type RepoContext, writeOrigin } from './context.js';
import { type ByteString, type ObjectStore, withStore } from './store.js';

const SUBMODULE_MODE = '160000';
const MAX_PATCH_MB = 256;
const MAX_CHANGES = 10_000;

interface TreeRecord {
  path: ByteString;
  /** As `git ls-tree` writes it. */
  line: ByteString;
}

/** Every file and link. git's own listing would stop at a nested repository. */
export async function listFiles(store: ObjectStore): Promise<ByteString[]> {
  const script = String.raw`find . -name .git -prune -o \( -type f -o -type l \) -print0`;
  return split(await store.read({ script })).map(withoutDot);
}

/** Those of the paths that ignore rules match: the workspace's, unless `prepare` sets up others. */
export async function findIgnored(
  store: ObjectStore,
  paths: ByteString[],
  { prepare = '', args }: { prepare?: string; args?: string[] } = {},
): Promise<Set<ByteString>> {
  const found = await store.read({
    script: `${prepare}\ngit check-ignore --no-index -z --stdin || [ $? = 1 ]`,
    args,
    // The dot keeps a name that starts with a colon from being read as an option.
    input: joined(paths.map((path) => `./${path}`)),
  });
  return new Set(split(found).map(withoutDot));
}

/** Stores the files, and gives their tree's id. The index is new, so no timestamp is trusted. */
export async function writeTree(
  store: ObjectStore,
  paths: ByteString[],
  kept: TreeRecord[] = [],
): Promise<string> {
  if (kept.length > 0) {
    const input = joined(kept.map(({ line }) => line));
    await store.read({ script: 'git update-index -z --index-info', input });
  }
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

/** Stores the workspace as it is. Files of the `tracked` trees count even if they are ignored. */
export async function captureTree(store: ObjectStore, tracked: string[]): Promise<string> {
  const [files, entries] = await Promise.all([listFiles(store), readTrees(store, tracked)]);
  const ignored = await findIgnored(store, files);
  for (const { path } of entries) ignored.delete(path);
  // A patch cannot reach into a submodule, so each stays as it was cloned.
  const submodules = entries.filter(({ line }) => line.startsWith(SUBMODULE_MODE));
  const closed = submodules.map(({ path }) => `${path}/`);
  const paths = files.filter(
    (path) => !ignored.has(path) && !closed.some((folder) => path.startsWith(folder)),
  );
  return writeTree(store, paths, submodules);
}

export async function changesBetween(
  store: ObjectStore,
  from: string,
  to: string,
): Promise<Change[]> {
  const script = 'git diff-tree -r -z --name-status "$1" "$2"';
  const listing = await store.read({ script, args: [from, to] });
  return [...listing.matchAll(/(\w)\0([^\0]+)\0/g)].map(([, status, path = '']) => ({
    path: Buffer.from(path, 'latin1').toString(),
    change: status === 'A' ? 'added' : status === 'D' ? 'deleted' : 'modified',
  }));
}

function split(list: ByteString): ByteString[] {
  return list.split('\0').slice(0, -1);
}

function joined(items: ByteString[]): ByteString {
  return items.map((item) => `${item}\0`).join('');
}

function withoutDot(path: ByteString): ByteString {
  return path.slice('./'.length);
}

/** Stores the workspace's present state, and gives its id. */
export function snapshot(repo: RepoContext, signal: AbortSignal): Promise<string> {
  return withStore(repo, signal, async (store) => {
    const origin = await readOrigin(repo);
    const tree = await captureTree(store, origin ? [origin.tree] : []);
    if (!origin) await writeOrigin(repo, { tree });
    return tree;
  });
}

/** Stores the job's patch and the session's, and lists the first of the job's changes, by path. */
export function writeDiff(
  repo: RepoContext,
  { baseline, job }: { baseline: string; job: string },
  signal: AbortSignal,
): Promise<Change[]> {
  return withStore(repo, signal, async (store) => {
    const starts = { job: baseline, clone: (await readOrigin(repo))?.tree ?? baseline };
    const now = await captureTree(store, [starts.clone, starts.job]);
    for (const since of ['job', 'clone'] as const) {
      const script = 'git diff-tree -r -p --binary "$1" "$2"';
      const content = store.stream({ script, args: [starts[since], now] }, MAX_PATCH_MB);
      const path = patchPath(repo.folder, job, since);
      await replaceFiles([{ path, content }], repo.workspace.staging);
    }
    return (await changesBetween(store, baseline, now)).slice(0, MAX_CHANGES);
  });
}

/** Where `writeDiff` puts a patch. The file is empty if nothing changed. */
export function patchPath(folder: string, job: string, since: 'job' | 'clone'): string {
  return join(folder, 'patches', `${job}.since-${since}.patch`);
}
