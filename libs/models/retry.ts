import { setTimeout as sleep } from 'node:timers/promises';
import { ModelError } from '#agent';
import { EmptyReplyError } from './failures.js';

const MAX_ATTEMPTS = 4;
const MAX_EMPTY_REPLIES = 2;
const FIRST_BACKOFF_MS = 500;
const LONGEST_WAIT_MS = 60_000;

export interface RetryPolicy {
  /** In all, the first one included. */
  attempts?: number;
  /** Doubles with each further attempt. */
  firstDelayMs?: number;
}

export async function withRetries<T>(
  attempt: () => Promise<T>,
  { attempts: most = MAX_ATTEMPTS, firstDelayMs = FIRST_BACKOFF_MS }: RetryPolicy = {},
  signal?: AbortSignal,
  onRetry?: (reason: string) => void,
): Promise<T> {
  for (let attempts = 1, empty = 0; ; attempts++) {
    signal?.throwIfAborted();
    try {
      return await attempt();
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof ModelError) || !error.retryable) throw error;
      if (error instanceof EmptyReplyError) empty++;
      const backoff = firstDelayMs * 2 ** (attempts - 1) * (0.5 + Math.random());
      const wait = error.retryAfterMs ?? Math.min(backoff, LONGEST_WAIT_MS);
      const isLast = attempts === most || empty === MAX_EMPTY_REPLIES;
      if (isLast || wait > LONGEST_WAIT_MS) throw error;
      onRetry?.(error.message);
      await sleep(wait, undefined, { signal });
    }
  }
}
