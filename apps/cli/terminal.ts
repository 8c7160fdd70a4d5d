import { stripVTControlCharacters } from 'node:util';

// A reader that has gone, as in `errand serve | head`, must not take the service with it.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

/** Text from a model, a tool or a server, made unable to drive the terminal. */
export function harmless(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu, '');
}

export function dim(text: string): string {
  return process.stdout.isTTY && !process.env.NO_COLOR ? `\u001B[2m${text}\u001B[22m` : text;
}

export function print(line: string): void {
  process.stdout.write(`${harmless(line)}\n`);
}

/** For progress and errors, which are not a command's result. */
export function note(line: string): void {
  process.stderr.write(`${harmless(line)}\n`);
}
