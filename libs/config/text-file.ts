import { readFileSync, statSync } from 'node:fs';
import { codeOf, messageOf } from '#protocol';
import { ConfigError } from './error.js';

const MAX_BYTES = 1024 * 1024;

/** Reads a file as editors save it: with or without a byte order mark, UTF-8 or UTF-16, any line ending. */
export function readTextFile(path: string): string {
  try {
    if (statSync(path).size > MAX_BYTES) throw new Error('it is over 1 MB');
    const bytes = readFileSync(path);
    return new TextDecoder(encodingOf(bytes)).decode(bytes).replace(/\r\n?/g, '\n');
  } catch (error) {
    const why = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new ConfigError(`Cannot read ${path}: ${why}.`);
  }
}

function encodingOf(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  return bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : 'utf-8';
}
