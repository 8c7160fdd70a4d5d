import type { FileHandle } from 'node:fs/promises';
import type { TextDecoder } from 'node:util';
import { createDecoder } from '#base/disk';

const INSPECTED_BYTES = 8192;
const CHUNK_BYTES = 64 * 1024;

export class BinaryFileError extends Error {}

/** Git's test: there is a NUL near the start. Text with a UTF-16 byte order mark is exempt. */
export function isBinary(bytes: Buffer): boolean {
  return (
    bytes.subarray(0, INSPECTED_BYTES).includes(0) && createDecoder(bytes).encoding === 'utf-8'
  );
}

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
    if (!decoder && isBinary(bytes)) throw new BinaryFileError();
    decoder ??= createDecoder(bytes);
    const pieces = decoder.decode(bytes, { stream: bytesRead > 0 }).split('\n');
    pieces[0] = partial + (pieces[0] ?? '');
    partial = (pieces.pop() ?? '').slice(0, maxChars + 1);
    yield pieces.map((line) => `${line}\n`.slice(0, maxChars + 1));
    if (bytesRead === 0) break;
  }
  if (partial) yield [partial];
}
