import type { Stats } from 'node:fs';
import { lstat, readdir } from 'node:fs/promises';
import { posix } from 'node:path';
import { MAX_PATH_DEPTH } from '#protocol';
import { type Folder, openFolder, withResolved } from './resolve.js';
import type { Workspace } from './root.js';

export interface TreeEntry {
  /** From the workspace root. */
  path: string;
  name: string;
  /** How many folders lie between it and the one that is walked. */
  level: number;
  stats: Stats;
}

interface Visitor {
  /** Leaves out an entry and all below it, before it costs a system call. */
  skip?(path: string, name: string): boolean;
  visit(entry: TreeEntry): Promise<Verdict> | Verdict;
}

/** `enter` goes into a folder, and is the same as `next` for anything else. */
type Verdict = 'enter' | 'next' | 'stop';

/**
 * Visits what is in a folder, depth first and by name, or the one file that `path` names.
 * Links below `path` are reported and never followed. Gives `path` from the workspace root.
 */
export function walkTree(workspace: Workspace, path: string, visitor: Visitor): Promise<string> {
  return withResolved(workspace, path, {}, async ({ at, path: top }) => {
    const stats = await lstat(at);
    if (stats.isDirectory()) await walkFolder(at, top, visitor, 0);
    else await visitor.visit({ path: top, name: posix.basename(top), level: 0, stats });
    return top || '.';
  });
}

async function walkFolder(
  at: string,
  path: string,
  visitor: Visitor,
  level: number,
): Promise<Verdict> {
  let folder: Folder;
  try {
    folder = openFolder(at);
  } catch (error) {
    // Commands run meanwhile, so what is below the top may be gone or closed by now.
    if (level > 0) return 'next';
    throw error;
  }
  try {
    const names: string[] = await readdir(folder.child('.')).catch(() => []);
    for (const name of names.toSorted()) {
      const below = path ? `${path}/${name}` : name;
      if (visitor.skip?.(below, name)) continue;
      const stats = await lstat(folder.child(name)).catch(() => undefined);
      if (!stats) continue;
      let verdict = await visitor.visit({ path: below, name, level, stats });
      if (verdict === 'enter' && stats.isDirectory() && level + 1 < MAX_PATH_DEPTH) {
        verdict = await walkFolder(folder.child(name), below, visitor, level + 1);
      }
      if (verdict === 'stop') return 'stop';
    }
    return 'next';
  } finally {
    folder.close();
  }
}
