import { readFileSync, statSync } from 'node:fs';
import { codeOf, messageOf } from '#base';
import { decodeText } from '#base/disk';
import { ConfigError } from './error.js';

const MAX_BYTES = 1024 * 1024;

/** Reads a file as editors save it: in any of their encodings, with any line ending. */
export function readTextFile(path: string, charset?: string): string {
  try {
    if (statSync(path).size > MAX_BYTES) throw new Error('it is over 1 MB');
    return decodeText(readFileSync(path), charset).replace(/\r\n?/g, '\n');
  } catch (error) {
    const why = codeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
    throw new ConfigError(`Cannot read ${path}: ${why}.`);
  }
}
