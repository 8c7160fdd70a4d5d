import { encodingOf } from '#base/disk';

const SNIFFED_BYTES = 8192;

/** The encoding that a file's first bytes suggest. */
export function sniff(bytes: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' | 'binary' {
  const encoding = encodingOf(bytes);
  return encoding === 'utf-8' && bytes.subarray(0, SNIFFED_BYTES).includes(0) ? 'binary' : encoding;
}
