// What the stdio and HTTP transports share.
import { unlessAborted, withTimeout } from '#base';
import { ServerFailure } from './failure.js';

export const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

/** What a transport tells its connection. */
export interface Observer {
  log: (line: string) => void;
  /** The connection is of no further use. */
  lost: (failure: Error) => void;
  /** A stream broke, which may or may not mean that the server is gone. */
  cut: () => void;
}

export function oversized(): ServerFailure {
  return new ServerFailure(`sent a message of over ${MAX_MESSAGE_BYTES / 2 ** 20} MB`);
}

/** Waits until the work has settled either way, or the time is up. */
export async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  await withTimeout(undefined, ms, (late) => unlessAborted(work, late)).catch(() => undefined);
}
