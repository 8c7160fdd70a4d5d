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
 * Gives `work` a signal that also aborts after `ms`, with `reason` or else a `TimeoutError`. Use it
 * in place of `AbortSignal.timeout`, which Node 20 collects as garbage inside `AbortSignal.any`.
 */
export async function withTimeout<T>(
  signal: AbortSignal | undefined,
  ms: number,
  work: (signal: AbortSignal) => Promise<T>,
  reason?: Error,
): Promise<T> {
  const late = new AbortController();
  const abort = (): void =>
    late.abort(reason ?? new DOMException('The time ran out.', 'TimeoutError'));
  const timer = setTimeout(abort, ms);
  try {
    return await work(signal ? AbortSignal.any([signal, late.signal]) : late.signal);
  } finally {
    clearTimeout(timer);
  }
}
