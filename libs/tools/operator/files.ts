// Reads the files in which an operator describes tools and skills.
import { readFileSync } from 'node:fs';
import type { Tool } from '#agent';
import { errorMessage } from '#base';
import { cacheByFile, decodeText } from '#base/disk';
import { isBinary } from '../files/content.js';

const MAX_BYTES = 1024 * 1024;

export interface FoundTools {
  tools: Tool[];
  /** `file:line: what is wrong`, for each thing that was left out. */
  warnings: string[];
}

/** A mistake in an operator's file. */
export class LineError extends Error {
  constructor(
    readonly line: number,
    message: string,
  ) {
    super(message);
  }
}

export function formatWarning(path: string, error: unknown): string {
  return `${path}:${error instanceof LineError ? error.line : 1}: ${errorMessage(error)}`;
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

/** Makes a reader that parses a text file again only after a change. A missing file gives nothing. */
export function cachedReader<T>(parse: (text: string) => T): (path: string) => T | undefined {
  return cacheByFile((path, stats) => {
    if (!stats.isFile() || stats.size > MAX_BYTES) throw new Error('must be a file of up to 1 MB');
    return parse(decodePlainText(readFileSync(path)));
  });
}

/** Text as editors save it: with or without a byte order mark, with any line ending. */
export function decodePlainText(bytes: Buffer): string {
  if (isBinary(bytes)) throw new Error('is not text in UTF-8, or UTF-16 with a byte order mark');
  return decodeText(bytes).replace(/\r\n?/g, '\n');
}

export function lowerCaseKeys(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toLowerCase(), item]));
}
