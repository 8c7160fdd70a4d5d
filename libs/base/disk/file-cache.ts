// A change is noticed by looking at the file when it is needed. Unlike a watcher, that works on
// every file system and is never late.
import { type Stats, statSync } from 'node:fs';
import { errorCode } from '#base';

const MAX_CACHED_FILES = 4096;
/** Time stamps are coarse, so a file this young can change again and keep its version. */
const SETTLED_MS = 2000;

export function statIfThere(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (errorCode(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** The change time also moves when a file is made readable, or is replaced with its date kept. */
export function fileVersion({ ino, size, ctimeMs }: Stats): string {
  return [ino, size, ctimeMs].join();
}

/** Calls `load` again only once the file or folder has changed. A missing one gives undefined. */
export function cacheByFile<T>(
  load: (path: string, stats: Stats) => T,
): (path: string) => T | undefined {
  const cache = new Map<string, { version: string; value: T }>();
  return (path) => {
    const stats = statIfThere(path);
    if (!stats) return undefined;
    const version = fileVersion(stats);
    const known = cache.get(path);
    if (known?.version === version) return known.value;

    const value = load(path, stats);
    if (cache.size >= MAX_CACHED_FILES) cache.clear();
    if (Date.now() - stats.ctimeMs > SETTLED_MS) cache.set(path, { version, value });
    return value;
  };
}
