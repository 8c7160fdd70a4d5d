import { join } from 'node:path';
import { replaceFiles } from '#base/disk';
import { readOrigin, writeOrigin } from './origin.js';
import type { Site } from './site.js';
import { withStore } from './store.js';
import { captureTree, type Change, changesBetween } from './trees.js';

const MAX_PATCH_MB = 256;
const MAX_CHANGES = 10_000;

/** Stores the workspace's present state, and gives its id. */
export function snapshot(site: Site, signal: AbortSignal): Promise<string> {
  return withStore(site, signal, async (store) => {
    const origin = await readOrigin(site);
    const tree = await captureTree(store, origin ? [origin.tree] : []);
    if (!origin) await writeOrigin(site, { tree });
    return tree;
  });
}

/** Stores the job's patch and the session's, and lists the first of the job's changes, by path. */
export function writeDiff(
  site: Site,
  { baseline, job }: { baseline: string; job: string },
  signal: AbortSignal,
): Promise<Change[]> {
  return withStore(site, signal, async (store) => {
    const starts = { job: baseline, clone: (await readOrigin(site))?.tree ?? baseline };
    const now = await captureTree(store, [starts.clone, starts.job]);
    for (const since of ['job', 'clone'] as const) {
      const script = 'git diff-tree -r -p --binary "$1" "$2"';
      const content = store.stream({ script, args: [starts[since], now] }, MAX_PATCH_MB);
      const path = patchPath(site.folder, job, since);
      await replaceFiles([{ path, content }], site.workspace.staging);
    }
    return (await changesBetween(store, baseline, now)).slice(0, MAX_CHANGES);
  });
}

/** Where `writeDiff` puts a patch. The file is empty if nothing changed. */
export function patchPath(folder: string, job: string, since: 'job' | 'clone'): string {
  return join(folder, 'patches', `${job}.since-${since}.patch`);
}
