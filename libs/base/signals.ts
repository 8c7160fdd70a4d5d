/** Rejects once the signal aborts. The work itself goes on, since others may be waiting for it. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const leave = (): void => reject(signal.reason);
    signal.addEventListener('abort', leave);
    if (signal.aborted) leave();
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', leave));
  });
}

/**
 * Gives `work` a signal that follows `signal` until the work ends, and aborts after `ms` with
 * `reason` or else a `TimeoutError`. `AbortSignal.any` will not do on Node 20: it lets an
 * `AbortSignal.timeout` be collected as garbage, and leaks on a signal that lives long.
 */
export async function withTimeout<T>(
  signal: AbortSignal | undefined,
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
  reason?: Error,
): Promise<T> {
  const limited = new AbortController();
  const follow = (): void => limited.abort(signal?.reason);
  const expire = (): void =>
    limited.abort(reason ?? new DOMException('The time ran out.', 'TimeoutError'));
  const timer = setTimeout(expire, ms);
  signal?.addEventListener('abort', follow);
  if (signal?.aborted) follow();
  try {
    return await work(limited.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener('abort', follow);
  }
}
