import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { copyFile, type FileHandle, lstat, open, rename, rm, unlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { errorCode } from '#base';
import { unlessMissing, writeAll } from '#base/disk';
import { withSlashes } from './path-syntax.js';
import { PathError, toPathError, withResolved } from './resolve.js';
import type { Workspace } from './root.js';

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

const CHUNK_BYTES = 64 * 1024;

const IS_FOLDER = 'is a folder. Give the whole new path, with the name';
const MOVE_FAULTS: Partial<Record<string, string>> = {
  EISDIR: IS_FOLDER,
  ENOTEMPTY: IS_FOLDER,
  EEXIST: IS_FOLDER,
  EBUSY: IS_FOLDER,
  EINVAL: 'is inside the folder that is to be moved',
  EXDEV: 'is on another file system. Copy the file, then delete it',
};

export interface FileFacts {
  /** From the workspace root, with links resolved. */
  path: string;
  stats: fs.Stats;
}

/** Opens a regular file of the workspace. The caller closes it. */
export function openFile(
  workspace: Workspace,
  path: string,
  access = O_RDONLY,
): Promise<FileFacts & { file: FileHandle }> {
  return withResolved(workspace, path, {}, async (resolved) => {
    // A blocking open of a FIFO would take one of Node's few file threads for ever.
    const file = await open(resolved.at, access | O_NOFOLLOW | O_NONBLOCK);
    try {
      const stats = fs.fstatSync(file.fd);
      requireRegular(stats, path);
      return { file, path: resolved.path, stats };
    } catch (error) {
      await file.close();
      throw error;
    }
  });
}

/** Lends `use` an open regular file of the workspace. */
export async function readFile<T>(
  workspace: Workspace,
  path: string,
  use: (file: FileHandle, facts: FileFacts) => Promise<T>,
): Promise<T> {
  const { file, ...facts } = await openFile(workspace, path);
  try {
    return await use(file, facts);
  } catch (error) {
    throw toPathError(error, path);
  } finally {
    await file.close();
  }
}

/** Unlike a file's own stream, this never closes the file, and stops at `end` if the file grows. */
export async function* readRange(
  file: FileHandle,
  start: number,
  end: number,
  signal?: AbortSignal,
): AsyncGenerator<Buffer> {
  for (let at = start; at < end;) {
    signal?.throwIfAborted();
    const buffer = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, end - at));
    const { bytesRead } = await file.read(buffer, 0, buffer.length, at);
    if (bytesRead === 0) return;
    at += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

/** Writes the whole file or nothing. A file that it replaces passes on its permissions. */
export async function writeFile(
  workspace: Workspace,
  path: string,
  content: Uint8Array | Uint8Array[] | AsyncIterable<Uint8Array>,
  signal?: AbortSignal,
  beforePlacing?: (draft: fs.Stats) => Promise<void>,
): Promise<FileFacts> {
  if (withSlashes(path, process.platform).endsWith('/'))
    throw new PathError('unusable', path, 'names a folder');
  const draft = join(workspace.staging, randomUUID());
  const file = openDraft(draft, path);
  try {
    await writeAll(file, content, signal);
    if (workspace.owner) fs.fchownSync(file, workspace.owner.uid, workspace.owner.gid);
    return await withResolved(workspace, path, { makeFolders: true }, async (resolved) => {
      const old = fs.lstatSync(resolved.at, { throwIfNoEntry: false });
      if (old) {
        requireRegular(old, path);
        fs.fchmodSync(file, old.mode & 0o777);
      }
      const stats = fs.fstatSync(file);
      await beforePlacing?.(stats);
      signal?.throwIfAborted();
      await moveIntoPlace(draft, resolved.at);
      return { path: resolved.path, stats };
    });
  } catch (error) {
    await rm(draft, { force: true });
    throw toPathError(error, path);
  } finally {
    fs.closeSync(file);
  }
}

function openDraft(draft: string, path: string): number {
  try {
    return fs.openSync(draft, 'wx', 0o644);
  } catch (error) {
    throw errorCode(error) === 'ENOSPC' ? toPathError(error, path) : error;
  }
}

/** A user's own directory can be on another file system than the staging folder. */
async function moveIntoPlace(draft: string, target: string): Promise<void> {
  try {
    fs.renameSync(draft, target);
  } catch (error) {
    if (errorCode(error) !== 'EXDEV') throw error;
    const copy = join(dirname(target), `.errand-${randomUUID()}`);
    try {
      await copyFile(draft, copy, fs.constants.COPYFILE_EXCL);
      await rename(copy, target);
    } finally {
      await Promise.all([copy, draft].map((path) => rm(path, { force: true })));
    }
  }
}

/** Removes a file, or a link itself. Gives its path from the workspace root. */
export function deleteFile(workspace: Workspace, path: string): Promise<string> {
  return withResolved(workspace, path, { keepLink: true }, async (resolved) => {
    await unlink(resolved.at);
    return resolved.path;
  });
}

/** What a path leads to, be it a file or a folder. */
export function statPath(workspace: Workspace, path: string): Promise<FileFacts> {
  return withResolved(workspace, path, {}, async (resolved) => ({
    path: resolved.path,
    stats: await lstat(resolved.at),
  }));
}

/** Whether anything has this name, even a broken link. It makes the folders above the name. */
export function isNameTaken(workspace: Workspace, path: string): Promise<boolean> {
  return withResolved(
    workspace,
    path,
    { keepLink: true, makeFolders: true },
    async ({ at }) => (await unlessMissing(lstat(at))) !== undefined,
  );
}

export async function makeFolders(workspace: Workspace, path: string): Promise<void> {
  // Resolving any name in a folder makes that folder.
  await isNameTaken(workspace, `${path}/_`);
}

/** Moves a file, a folder, or a link itself, over a file of the new name. Gives the new path. */
export function movePath(workspace: Workspace, from: string, to: string): Promise<string> {
  return withResolved(workspace, from, { keepLink: true }, async (source) => {
    if (source.path === '') throw new PathError('unusable', from, 'is the workspace itself');
    await lstat(source.at);
    return withResolved(workspace, to, { keepLink: true, makeFolders: true }, async (target) => {
      await rename(source.at, target.at).catch((error: unknown) => {
        const why = MOVE_FAULTS[errorCode(error) ?? ''];
        throw why ? new PathError('unusable', to, why) : error;
      });
      return target.path;
    });
  });
}

function requireRegular(stats: fs.Stats, path: string): void {
  if (stats.isDirectory()) throw new PathError('unusable', path, 'is a folder');
  if (!stats.isFile()) throw new PathError('unusable', path, 'is not a regular file');
}
