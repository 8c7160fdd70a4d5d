import { readFileSync, type Stats, statSync } from 'node:fs';
import type { Tool } from '#agent';
import { codeOf, messageOf } from '#base';
import { decodeText } from '#base/disk';
import { sniff } from '../files/text.js';

const MAX_BYTES = 1024 * 1024;
const MAX_CACHED_FILES = 4096;
/** Time stamps are coarse: a file this young can change again and keep its stamp. */
const SETTLED_MS = 2000;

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
  return `${path}:${error instanceof LineError ? error.line : 1}: ${messageOf(error)}`;
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

export function statIfThere(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (codeOf(error) === 'ENOTDIR') return undefined;
    throw error;
  }
}

/** A reader of text files that parses each again only after a change. A missing file gives nothing. */
export function cachedReader<T>(parse: (text: string) => T): (path: string) => T | undefined {
  const cache = new Map<string, { stamp: string; value: T }>();
  return (path) => {
    const stats = statIfThere(path);
    if (!stats) return undefined;
    const stamp = [stats.ino, stats.size, stats.ctimeMs].join();
    const known = cache.get(path);
    if (known?.stamp === stamp) return known.value;
    if (!stats.isFile() || stats.size > MAX_BYTES) throw new Error('must be a file of up to 1 MB');
    const value = parse(decodePlainText(readFileSync(path)));
    if (cache.size >= MAX_CACHED_FILES) cache.clear();
    if (Date.now() - stats.ctimeMs > SETTLED_MS) cache.set(path, { stamp, value });
    return value;
  };
}

/** Text as editors save it: with or without a byte order mark, with any line ending. */
export function decodePlainText(bytes: Buffer): string {
  if (sniff(bytes) === 'binary')
    throw new Error('is not text in UTF-8, or UTF-16 with a byte order mark');
  return decodeText(bytes).replace(/\r\n?/g, '\n');
}

export function lowerCaseKeys(value: unknown): unknown {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key.toLowerCase(), item]));
}
