import { randomUUID } from 'node:crypto';
import type { Stats } from 'node:fs';
import * as fs from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { codeOf } from '#base';
import { quick, writeAll } from '#base/disk';
import { PathError, toPathError } from './errors.js';
import { withPlace } from './resolve.js';
import type { Workspace } from './root.js';

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

export interface FileFacts {
  /** From the workspace root, with links resolved. */
  path: string;
  stats: Stats;
}

/** Opens a regular file of the workspace. The caller closes it. */
export function openFile(
  workspace: Workspace,
  path: string,
): Promise<FileFacts & { file: fs.FileHandle }> {
  return withPlace(workspace, path, {}, async (place) => {
    // A blocking open of a FIFO would take one of Node's few file threads for ever.
    const file = await fs.open(place.at, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    try {
      const stats = await quick.fstat(file.fd);
      requireRegular(stats, path);
      return { file, path: place.path, stats };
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
  use: (file: fs.FileHandle, facts: FileFacts) => Promise<T>,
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

/** Writes the whole file or nothing. A file that it replaces passes on its permissions. */
export async function writeFile(
  workspace: Workspace,
  path: string,
  content: Uint8Array | AsyncIterable<Uint8Array>,
  signal?: AbortSignal,
): Promise<FileFacts> {
  if (path.endsWith('/')) throw new PathError('unusable', path, 'names a folder');
  const draft = join(workspace.staging, randomUUID());
  const file = await quick.open(draft, 'wx', 0o644);
  try {
    await writeAll(file, content, signal);
    if (workspace.owner) await quick.fchown(file, workspace.owner.uid, workspace.owner.gid);
    return await withPlace(workspace, path, { makeFolders: true }, async (place) => {
      const old = await quick.lstat(place.at);
      if (old) {
        requireRegular(old, path);
        await quick.fchmod(file, old.mode & 0o777);
      }
      const stats = await quick.fstat(file);
      signal?.throwIfAborted();
      await moveIntoPlace(draft, place.at);
      return { path: place.path, stats };
    });
  } catch (error) {
    await fs.rm(draft, { force: true });
    throw toPathError(error, path);
  } finally {
    await quick.close(file);
  }
}

/** A user's own directory can be on another file system than the staging folder. */
async function moveIntoPlace(draft: string, target: string): Promise<void> {
  try {
    await quick.rename(draft, target);
  } catch (error) {
    if (codeOf(error) !== 'EXDEV') throw error;
    const copy = join(dirname(target), `.errand-${randomUUID()}`);
    try {
      await fs.copyFile(draft, copy, fs.constants.COPYFILE_EXCL);
      await fs.rename(copy, target);
    } finally {
      await Promise.all([copy, draft].map((path) => fs.rm(path, { force: true })));
    }
  }
}

/** Removes a file, or a link itself. Gives its path from the workspace root. */
export function deleteFile(workspace: Workspace, path: string): Promise<string> {
  return withPlace(workspace, path, { keepLink: true }, async (place) => {
    await fs.unlink(place.at);
    return place.path;
  });
}

function requireRegular(stats: Stats, path: string): void {
  if (stats.isDirectory()) throw new PathError('unusable', path, 'is a folder');
  if (!stats.isFile()) throw new PathError('unusable', path, 'is not a regular file');
}
