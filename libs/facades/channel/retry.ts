import { pause } from '#base';
import { ErrandError, hasCode } from '#protocol';
import { TransportError } from './transport.js';

const MAX_PAUSE_SECONDS = 60;

/** A fault of no known kind is taken for an outage too. */
export function mayPass(error: unknown): boolean {
  if (error instanceof TransportError) return !error.terms.isFinal;
  if (!(error instanceof ErrandError)) return true;
  return hasCode(error, 'unavailable', 'rate_limited', 'internal');
}

/** As long as the other side has asked for. Without that, it doubles from 1 s to a minute. */
export function secondsToWait(error: unknown, failures: number): number {
  const told =
    error instanceof TransportError ? error.terms : error instanceof ErrandError && error;
  return (told && told.retryAfterSeconds) || Math.min(2 ** failures, MAX_PAUSE_SECONDS);
}

/** Repeats `work` after each fault that may pass, until the pauses have come to `seconds`. */
export async function retry<T>(
  seconds: number,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T> {
  for (let failures = 0, waited = 0; ; failures++) {
    try {
      return await work();
    } catch (error) {
      signal.throwIfAborted();
      const patience = (error instanceof TransportError && error.terms.patienceSeconds) || seconds;
      if (!mayPass(error) || waited >= patience) throw error;
      const wait = secondsToWait(error, failures);
      waited += wait;
      await pause(wait, signal);
    }
  }
}
