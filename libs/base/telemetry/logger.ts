import { type Logger, pino } from 'pino';

export type { Logger };

interface Output {
  isTTY?: boolean;
  write(text: string): unknown;
}

/** JSON does not escape 8-bit controls and changes of text direction, but a terminal obeys them. */
const LEFT_BY_JSON = /[\u007F-\u009F\u202A-\u202E\u2066-\u2069]/gu;
const CONTROLS_BUT_NEWLINE = /[^\P{Cc}\n]/gu;

/** Logs JSON lines, or readable ones on a terminal. Never give the logger a prompt or a secret. */
export async function createLogger(
  level: string,
  output: Output = process.stderr,
): Promise<Logger> {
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
  const format = output.isTTY ? await readableFormat() : (line: string): string => line;
  return pino(options, { write: (line) => output.write(escaped(format(line), LEFT_BY_JSON)) });
}

async function readableFormat(): Promise<(line: string) => string> {
  const { default: pretty } = await import('pino-pretty');
  return pretty.prettyFactory({
    ignore: 'pid,hostname',
    singleLine: true,
    customPrettifiers: {
      err: (stack) => escaped(typeof stack === 'string' ? stack : '', CONTROLS_BUT_NEWLINE),
    },
  });
}

function escaped(text: string, characters: RegExp): string {
  const toHex = (char: string): string => char.charCodeAt(0).toString(16).padStart(4, '0');
  return text.replace(characters, (char) => `\\u${toHex(char)}`);
}
