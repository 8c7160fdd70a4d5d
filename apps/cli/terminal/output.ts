import { stripVTControlCharacters } from 'node:util';
import { quote } from 'shlex';
import { stringifyJson } from '#base';
import { canRedraw, eraseLive, type Screen } from './live.js';

// A reader that has gone, as in `errand serve | head`, must not take the service with it.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);

/** Makes text from a model, a tool or a server unable to drive the terminal. */
export function stripControls(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202A-\u202E\u2066-\u2069]/gu, '');
}

const COLOURS = { bold: 1, dim: 2, italic: 3, underline: 4, red: 31, green: 32, cyan: 36 };
export type Colour = keyof typeof COLOURS;

export function paint(
  colour: Colour | undefined,
  text: string,
  screen: Screen = process.stdout,
): string {
  const isShown = colour && canRedraw(screen) && !process.env.NO_COLOR;
  return isShown ? `\u001B[${COLOURS[colour]}m${text}\u001B[0m` : text;
}

export function print(line: string): void {
  eraseLive();
  process.stdout.write(`${stripControls(line)}\n`);
}

/** For a command that the user may copy. cmd.exe knows only double quotes. */
export function quoteArgument(word: string): string {
  return process.platform === 'win32' && quote(word) !== word ? `"${word}"` : quote(word);
}

/** In cents, or to two digits for less than ten cents. */
export function formatUsd(usd: number): string {
  const digits = usd > 0 && usd < 0.1 ? { maximumSignificantDigits: 2 } : {};
  return usd.toLocaleString('en', { style: 'currency', currency: 'USD', ...digits });
}

/** The first row holds the headings. */
export function printTable(rows: string[][]): void {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  for (const row of rows) {
    const cells = row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    print(cells.join('  ').trimEnd());
  }
}

/** Invisible characters are escaped, so the JSON cannot drive a terminal and loses nothing. */
export function printJson(value: unknown): void {
  const json = stringifyJson(value).replace(/[\p{Cc}\p{Cf}\u2028\u2029]/gu, (character) =>
    character
      .split('')
      .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)
      .join(''),
  );
  process.stdout.write(`${json}\n`);
}

/** Prints progress and errors, which are not a command's result. */
export function note(line: string): void {
  eraseLive();
  process.stderr.write(`${stripControls(line)}\n`);
}

export function fail(exitCode: 1 | 2, reason: string): void {
  note(reason);
  process.exitCode = exitCode;
}

export function warn(message: string): void {
  note(`warning: ${message}`);
}

const shownServerFaults = new Set<string>();

/** Shows a job's warning. An MCP server's fault is in every job's log, and is shown only once. */
export function showWarning({ code, message }: { code: string; message: string }): void {
  if (!shownServerFaults.has(message)) warn(message);
  if (code === 'mcp') shownServerFaults.add(message);
}
