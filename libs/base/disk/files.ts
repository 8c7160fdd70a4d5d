// Small file calls are made on the event loop, here and wherever a job makes them: handing one to
// Node's threads costs several times the call. Calls that wait for the disk use the threads.
import { execFile } from 'node:child_process';
import { lstatSync, readFileSync, writeFile, writeFileSync } from 'node:fs';
import { lstat, readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { errorCode } from '#base';

const SMALL_BYTES = 64 * 1024;
const REMOVE_TIMEOUT_MS = 600_000;

const run = promisify(execFile);
const writeInThread = promisify(writeFile);

export type Content = string | Uint8Array | Uint8Array[] | AsyncIterable<string | Uint8Array>;

export async function writeAll(fd: number, content: Content, signal?: AbortSignal): Promise<void> {
  const isWhole = typeof content === 'string' || ArrayBuffer.isView(content);
  for await (const piece of isWhole ? [content] : content) {
    signal?.throwIfAborted();
    if (piece.length <= SMALL_BYTES) writeFileSync(fd, piece);
    else await writeInThread(fd, piece);
  }
}

/** Reads a file that errand itself wrote. A missing one gives undefined. */
export async function readOwnFile(path: string): Promise<Buffer | undefined> {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  const read = async (): Promise<Buffer> =>
    stats?.isFile() && stats.size <= SMALL_BYTES ? readFileSync(path) : readFile(path);
  return stats && unlessMissing(read());
}

/** The result of a file operation, or undefined if the file is not there. */
export async function unlessMissing<T>(operation: Promise<T>): Promise<T | undefined> {
  try {
    return await operation;
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Removes those of a folder's files that were last written over `ageMs` ago. */
export async function removeOldFiles(folder: string, ageMs: number): Promise<void> {
  for (const name of (await unlessMissing(readdir(folder))) ?? []) {
    const stats = await unlessMissing(lstat(join(folder, name)));
    if (stats && Date.now() - stats.mtimeMs > ageMs) await rm(join(folder, name), { force: true });
  }
}

/** Removes an absolute path, even if a command left folders in it unreadable or too deeply nested. */
export async function removeTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true, maxRetries: 2 });
  } catch (error) {
    if (process.platform === 'win32') throw error;
    const limit = { timeout: REMOVE_TIMEOUT_MS };
    // chmod may fail on one file and still unlock the rest, so only rm's failure counts.
    await run('chmod', ['-R', 'u+rwx', path], limit).catch(() => undefined);
    await run('rm', ['-rf', path], limit);
  }
}
