import { type Stats, statSync } from 'node:fs';
import { ENTRY_BYTES, MB } from '#base/disk';
import { WORKSPACE_INSIDE } from '#sandbox';
import { pace, readNames, scan, unlessChanged } from './scan.js';

export const LARGE_FILE_BYTES = MB;
/** What lies too deep to be measured must not escape the limits. */
const TOO_DEEP_BYTES = 1024 * 1024 * MB;

export interface Measurement {
  bytes: number;
  /** The part of `bytes` in files and folders that were made after `since`. */
  newBytes: number;
  /** How many older files below one of `originals` have any content, and its length. */
  originals: { files: number; size: number };
  entries: number;
  newEntries: number;
  /** The size of each older large file, by its inode and also by its path. */
  largeFiles: Map<number | string, number>;
}

/** What an entry takes of the disk. An empty one takes an inode, and hard links share their file. */
export function countBytes(stats: Stats): number {
  const names = stats.isDirectory() ? 1 : Math.max(1, stats.nlink);
  return Math.max(ENTRY_BYTES, Math.round((stats.blocks * 512) / names));
}

export async function measureFolder(
  folder: string,
  since = Infinity,
  originals: string[] = [],
): Promise<Measurement> {
  const total: Measurement = {
    bytes: 0,
    newBytes: 0,
    originals: { files: 0, size: 0 },
    entries: 0,
    newEntries: 0,
    largeFiles: new Map(),
  };
  await scan(folder, 'read', ({ path, stats, isTooDeep }) => {
    const bytes = isTooDeep ? TOO_DEEP_BYTES : countBytes(stats);
    total.bytes += bytes;
    total.entries++;
    if (stats.birthtimeMs > since) {
      total.newBytes += bytes;
      total.newEntries++;
      return;
    }
    if (stats.isFile() && stats.size > 0 && originals.some((top) => path.startsWith(`${top}/`))) {
      total.originals.files++;
      total.originals.size += stats.size;
    }
    if (stats.size >= LARGE_FILE_BYTES)
      total.largeFiles.set(stats.ino, stats.size).set(path, stats.size);
  });
  return total;
}

/** The bytes of new files that have no name, and that a sandbox on this workspace holds open. */
export async function measureNamelessFiles(workspace: string, since: number): Promise<number> {
  const stat = (path: string): Stats | undefined => unlessChanged(() => statSync(path));
  const own = stat(workspace);
  const files = new Map<number, number>();
  for (const pid of readNames('/proc')) {
    await pace();
    const inside = /^\d+$/.test(pid) && stat(`/proc/${pid}/root${WORKSPACE_INSIDE}`);
    if (!own || !inside || inside.ino !== own.ino || inside.dev !== own.dev) continue;
    for (const fd of readNames(`/proc/${pid}/fd`)) {
      const file = stat(`/proc/${pid}/fd/${fd}`);
      if (file?.nlink === 0 && file.dev === own.dev && file.birthtimeMs > since)
        files.set(file.ino, countBytes(file));
    }
  }
  return [...files.values()].reduce((sum, bytes) => sum + bytes, 0);
}
