import { constants } from 'node:os';

/** `npm start` passes on the Ctrl-C that the terminal has sent already. */
const ECHO_MS = 500;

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
