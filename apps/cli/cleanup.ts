type Step = () => Promise<unknown>;

export type Defer = (step: Step) => void;

/** Runs `body`, and then what it deferred, last first, however it ends. */
export async function withCleanup<T>(body: (defer: Defer) => Promise<T>): Promise<T> {
  const steps: Step[] = [];
  try {
    return await body((step) => void steps.unshift(step));
  } finally {
    await steps.reduce<Promise<unknown>>(
      (earlier, step) => earlier.finally(step),
      Promise.resolve(),
    );
  }
}
