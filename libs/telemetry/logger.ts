import { type Logger, pino } from 'pino';

export type { Logger };

/** JSON lines on standard error, or readable ones on a terminal. Never give it a prompt or a secret. */
export async function createLogger(level: string): Promise<Logger> {
  const options = {
    level,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label: string) => ({ level: label }) },
    // pino's own serializer copies every property, and Redis errors carry the command's arguments.
    serializers: {
      err: (error: unknown) =>
        error instanceof Error ? (error.stack ?? error.message) : String(error),
    },
  };
  if (!process.stderr.isTTY) return pino(options, process.stderr);
  const { build } = await import('pino-pretty');
  return pino(
    options,
    build({ destination: process.stderr, ignore: 'pid,hostname', singleLine: true }),
  );
}
