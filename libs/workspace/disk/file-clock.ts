import { statSync, utimesSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** A kernel's tick is at most 10 ms. */
const MAX_PAUSES = 20;
/** Since Linux 6.13, a change to a file whose time was just read moves the clock on at once. */
const TRIES_WITHOUT_PAUSE = 2;

/**
 * Gives a time that is after the date of every file made so far, and before that of every later one.
 * `Date.now()` is no such time: files are dated by a clock that moves in ticks and lags behind it.
 * So this reads that clock from a folder of errand's own, until it has moved on.
 */
export async function markFileTime(folder: string): Promise<number> {
  try {
    const before = touch(folder);
    for (let tries = 1; tries <= TRIES_WITHOUT_PAUSE + MAX_PAUSES; tries++) {
      if (tries > TRIES_WITHOUT_PAUSE) await sleep(1);
      const after = touch(folder);
      if (after > before) return (before + after) / 2;
    }
  } catch {
    // The folder is not made yet, or its disk is too full to record a change.
  }
  // Some later files look older than this and are kept, but no older one looks new.
  return Date.now() + 1;
}

function touch(folder: string): number {
  const { atime, mtime } = statSync(folder);
  utimesSync(folder, atime, mtime);
  return statSync(folder).ctimeMs;
}
