import type { FileHandle } from 'node:fs/promises';
import { readFile, type Workspace, writeFile } from '#workspace';

const CHUNK_BYTES = 256 * 1024;

/** What one call may copy, pack or unpack. */
export const MAX_BYTES = 1024 ** 3;
export const MAX_ENTRIES = 10_000;

/** Unlike a file's own stream, this never closes the file, and stops at `end` if the file grows. */
export async function* readRange(
  file: FileHandle,
  start: number,
  end: number,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  for (let at = start; at < end;) {
    signal.throwIfAborted();
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, at);
    if (bytesRead === 0) return;
    at += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

/** Writes a file that is executable if `mode` is, and gives its path. */
export async function writeCopy(
  workspace: Workspace,
  path: string,
  { content, mode }: { content: AsyncIterable<Uint8Array>; mode: number },
  signal: AbortSignal,
): Promise<string> {
  const written = await writeFile(workspace, path, content, signal);
  if (mode & 0o100) {
    await readFile(workspace, written.path, (file, { stats }) =>
      file.chmod((stats.mode & 0o777) | (mode & 0o111)),
    );
  }
  return written.path;
}
