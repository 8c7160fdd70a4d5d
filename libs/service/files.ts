import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ENTRY_BYTES, MB, removeOldFiles } from '#base/disk';
import { Refusal } from '#protocol';
import type { Owner } from '#sandbox';
import { eraseIfGone, findSession, type Store, type StoredSession, useSession } from '#store';
import {
  type Disk,
  type FileFacts,
  noteUpload,
  prepareWorkspace,
  type ServedFiles,
  serveFiles,
  toRefusal,
  type Upload,
  uploadNotesFolder,
  type Workspace,
} from '#workspace';
import type { Scope } from './scope.js';

const MAX_UPLOAD_BYTES = 1024 ** 3;
const RESERVE_EVERY_BYTES = MB;
const ABANDONED_MS = 3_600_000;

export interface FilesOptions {
  store: Store;
  /** Who owns workspace files, if not this process's user. */
  fileOwner: Owner | undefined;
  disk: Disk;
}

export function openFiles({ store, fileOwner, disk }: FilesOptions, scope: Scope): ServedFiles {
  const locate = ({ folders }: StoredSession): Workspace => ({
    root: folders.workspace,
    staging: join(folders.staging, 'uploads'),
    owner: fileOwner,
  });

  async function upload(key: string, stored: StoredSession, write: Upload): Promise<FileFacts> {
    const { root } = stored.folders;
    const workspace = locate(stored);
    const reserve = async (bytes: number): Promise<void> => {
      const limit = await disk.reserve(key, root, bytes);
      if (limit) throw toRefusal(limit);
    };
    await mkdir(workspace.staging, { recursive: true });
    await Promise.all([
      prepareWorkspace(workspace),
      // A process that died in the middle of an upload has left its draft.
      removeOldFiles(workspace.staging, ABANDONED_MS),
      removeOldFiles(uploadNotesFolder(root), ABANDONED_MS),
    ]);
    const note = async (stats: FileFacts['stats']): Promise<void> => {
      if (stored.session.active_job || stats.size >= MB) await noteUpload(root, stats);
    };
    try {
      // The first note is for a command that is being stopped, the second for one that has just begun.
      const file = await write(workspace, (chunks) => limitUpload(chunks, reserve), note);
      await note(file.stats);
      return file;
    } catch (error) {
      await disk.remeasure(key, root);
      throw error;
    }
  }

  /** Leaves nothing on disk of a session that is deleted meanwhile. */
  async function change(name: string, write: Upload): Promise<FileFacts> {
    const { name: key } = await scope.toCreate();
    const limit = await disk.check(key);
    if (limit) throw toRefusal(limit);
    const stored = await useSession(store, key, name);
    return upload(key, stored, write).finally(async () => {
      if (await eraseIfGone(store, stored.session.id, stored.folders)) {
        throw new Refusal('conflict', 'The session was deleted during the upload.');
      }
    });
  }

  const files = serveFiles({
    find: async (name) => locate(await findSession(store, scope.toRead(), name)),
    change,
    afterDelete: ({ root }) => disk.remeasure(scope.toChange(), dirname(root)),
  });
  return {
    ...files,
    async delete(name, path, options) {
      scope.toChange();
      await files.delete(name, path, options);
    },
  };
}

export function checkUploadSize(bytes: number): void {
  if (bytes > MAX_UPLOAD_BYTES) throw new Refusal('too_large', 'A file is at most 1 GB.');
}

/** Passes the chunks on, and reserves room for them in steps, the last before the file is placed. */
async function* limitUpload(
  chunks: AsyncIterable<Uint8Array> | Uint8Array[],
  reserve: (bytes: number) => Promise<void>,
): AsyncGenerator<Uint8Array> {
  let received = 0;
  let reserved = 0;
  for await (const chunk of chunks) {
    received += chunk.length;
    checkUploadSize(received);
    if (received - reserved >= RESERVE_EVERY_BYTES) {
      await reserve(received - reserved);
      reserved = received;
    }
    yield chunk;
  }
  const rest = Math.max(received, ENTRY_BYTES) - reserved;
  if (rest > 0) await reserve(rest);
}
