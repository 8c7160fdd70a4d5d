import { setTimeout as sleep } from 'node:timers/promises';

/** Throws the signal's own reason, as fetch does. */
export function pause(seconds: number, signal: AbortSignal | undefined): Promise<void> {
  return sleep(seconds * 1000, undefined, { signal }).catch(() => signal?.throwIfAborted());
}

/** Calls `late` if the work is still going on after that time. */
export async function within<T>(seconds: number, work: Promise<T>, late: () => void): Promise<T> {
  const timer = setTimeout(late, seconds * 1000);
  try {
    return await work;
  } finally {
    clearTimeout(timer);
  }
}
