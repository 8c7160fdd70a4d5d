// How a command stops. A process runs one command, and main.ts cleans up after it.
import { constants } from 'node:os';

/** `npm start` passes on the Ctrl-C that the terminal has sent already. */
const ECHO_MS = 500;

const steps: (() => unknown)[] = [];

export function onCleanup(step: () => unknown): void {
  steps.push(step);
}

export function closeOnCleanup<T extends { close: () => unknown }>(resource: T): T {
  onCleanup(() => resource.close());
  return resource;
}

/** Runs the steps, last first. One that fails does not keep the others from running. */
export async function cleanUp(): Promise<void> {
  const step = steps.pop();
  if (step) await Promise.resolve().then(step).finally(cleanUp);
}

/** Resolves at the first request to stop. A second Ctrl-C exits at once. */
export function stopRequested(): Promise<void> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
      process.on(signal, () => {
        firstAt ??= performance.now();
        if (signal === 'SIGINT' && performance.now() - firstAt > ECHO_MS)
          process.exit(128 + constants.signals.SIGINT);
        resolve();
      });
    }
  });
}
