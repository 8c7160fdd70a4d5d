import type { FileHandle } from 'node:fs/promises';
import { TextDecoder } from 'node:util';
import { encodingOf } from '#base/disk';

const SNIFFED_BYTES = 8192;

/** The encoding that a file's first bytes suggest. */
export function sniff(bytes: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' | 'binary' {
  const encoding = encodingOf(bytes);
  return encoding === 'utf-8' && bytes.subarray(0, SNIFFED_BYTES).includes(0) ? 'binary' : encoding;
}

const CHUNK_BYTES = 64 * 1024;

export class BinaryFileError extends Error {}

/**
 * A text file's lines with their endings, a batch for each chunk read. A line over `maxChars` is
 * cut to one more than that, so that a file of any shape takes bounded memory.
 */
export async function* readLines(
  file: FileHandle,
  maxChars: number,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  let decoder: TextDecoder | undefined;
  let partial = '';
  for (;;) {
    signal.throwIfAborted();
    const { bytesRead } = await file.read(buffer, 0, CHUNK_BYTES);
    const bytes = buffer.subarray(0, bytesRead);
    decoder ??= decoderFor(bytes);
    const pieces = decoder.decode(bytes, { stream: bytesRead > 0 }).split('\n');
    pieces[0] = partial + (pieces[0] ?? '');
    partial = (pieces.pop() ?? '').slice(0, maxChars + 1);
    yield pieces.map((line) => `${line}\n`.slice(0, maxChars + 1));
    if (bytesRead === 0) break;
  }
  if (partial) yield [partial];
}

function decoderFor(firstBytes: Buffer): TextDecoder {
  const encoding = sniff(firstBytes);
  if (encoding === 'binary') throw new BinaryFileError();
  return new TextDecoder(encoding);
}
