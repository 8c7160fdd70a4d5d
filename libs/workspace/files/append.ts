import { randomUUID } from 'node:crypto';
import { constants } from 'node:fs';
import { type FileHandle, open, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { writeAll } from '#base/disk';
import { type AppendOptions, Refusal } from '#protocol';
import { type FileFacts, openFile, readRange } from './files.js';
import { toPathError } from './resolve.js';
import type { Workspace } from './root.js';

const { O_WRONLY, O_APPEND } = constants;

type Chunks = AsyncIterable<Uint8Array> | Uint8Array[];

/** Adds to a file that exists. The content is received first, so a cut upload adds nothing. */
export async function appendFile(
  workspace: Workspace,
  path: string,
  content: Chunks,
  options: AppendOptions,
): Promise<FileFacts> {
  const draftPath = join(workspace.staging, randomUUID());
  const draft = await open(draftPath, 'wx+', 0o600);
  try {
    await writeAll(draft.fd, limitSize(content, options.maxSize), options.signal);
    // Two sendings of one chunk may overlap, and then write the same bytes to the same place.
    const flags = options.offset === undefined ? O_WRONLY | O_APPEND : O_WRONLY;
    const { file, ...facts } = await openFile(workspace, path, flags);
    const copied = copyNewBytes(draft, file, facts.stats.size, options).then(() => file.stat());
    return { ...facts, stats: await copied.finally(() => file.close()) };
  } catch (error) {
    throw toPathError(error, path);
  } finally {
    await draft.close();
    await rm(draftPath, { force: true });
  }
}

async function copyNewBytes(
  draft: FileHandle,
  file: FileHandle,
  size: number,
  { offset = size, maxSize }: AppendOptions,
): Promise<void> {
  const { size: length } = await draft.stat();
  if (offset > size)
    throw new Refusal('conflict', `offset: the file has only ${size} bytes.`, 'offset');
  if (offset + length > maxSize) throw tooLarge(maxSize);
  let at = size;
  for await (const piece of readRange(draft, size - offset, length)) {
    // A disk that is nearly full takes part of a write, and refuses only the next.
    for (let done = 0; done < piece.length;) {
      const { bytesWritten } = await file.write(piece, done, piece.length - done, at);
      done += bytesWritten;
      at += bytesWritten;
    }
  }
}

async function* limitSize(chunks: Chunks, maxSize: number): AsyncGenerator<Uint8Array> {
  let received = 0;
  for await (const chunk of chunks) {
    received += chunk.length;
    if (received > maxSize) throw tooLarge(maxSize);
    yield chunk;
  }
}

function tooLarge(maxSize: number): Refusal {
  return new Refusal('too_large', `The file may have at most ${maxSize} bytes.`);
}
