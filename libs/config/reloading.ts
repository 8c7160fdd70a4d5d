import { statSync } from 'node:fs';
import { messageOf } from '#base';

/** A broken edit can also be mended in a file that the last good version did not use. */
const RETRY_MS = 1000;

function versionsOf(paths: string[]): { path: string; size?: number; changed?: number }[] {
  return paths.map((path) => {
    try {
      const stats = statSync(path, { throwIfNoEntry: false });
      return { path, size: stats?.isFile() ? stats.size : undefined, changed: stats?.ctimeMs };
    } catch {
      return { path };
    }
  });
}

export interface Reloadable<T> {
  load: () => T;
  /** The files whose change calls for another load. */
  filesOf: (value: T) => string[];
  warn: (message: string) => void;
}

/**
 * Gives what `load` gave, and loads again once a file has changed. Looking when asked, and not
 * watching, works on every file system and is never late. A broken edit keeps the last good value.
 */
export function reloading<T>({ load, filesOf, warn }: Reloadable<T>, first = load()): () => T {
  let value = first;
  let good = versionsOf(filesOf(value));
  // Unknown at first, since a file can change between its reading and the look above.
  let seen: string | undefined;
  let problem: { message: string; at: number } | undefined;
  return () => {
    const now = versionsOf(filesOf(value));
    const stamp = JSON.stringify(now);
    if (stamp === seen && !(problem && performance.now() - problem.at > RETRY_MS)) return value;
    seen = stamp;
    try {
      // Many editors empty a file before they write it, and an empty agent file forbids nothing.
      const emptied = now.find(
        ({ path, size }) => size === 0 && good.some((was) => was.path === path && was.size),
      );
      if (emptied) throw new Error(`${emptied.path} is empty.`);
      const loaded = load();
      // What was read in the middle of a save may be half a file. The next look reads it again.
      if (JSON.stringify(versionsOf(filesOf(value))) !== stamp) return value;
      value = loaded;
      problem = undefined;
      good = now;
    } catch (error) {
      const message = `${messageOf(error)} The last good version stays in use.`;
      if (message !== problem?.message) warn(message);
      problem = { message, at: performance.now() };
    }
    return value;
  };
}
