import { join } from 'node:path';
import { replaceFiles } from '#base/disk';
import type { Change } from '#protocol';
import { readOrigin, type RepoContext, writeOrigin } from './context.js';
import { withStore } from './store.js';
import { captureTree, changesBetween } from './trees.js';

const MAX_PATCH_MB = 256;
const MAX_CHANGES = 10_000;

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
