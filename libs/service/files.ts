import { lstat, mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '#base/disk';
import { lowOnDisk, Refusal } from '#protocol';
import type { Owner } from '#sandbox';
import { eraseIfGone, findSession, type Store, type StoredSession, useSession } from '#store';
import { prepareWorkspace, type ServedFiles, serveFiles, type Workspace } from '#workspace';

const MAX_UPLOAD_BYTES = 1024 ** 3;
const CHECK_ROOM_EVERY_BYTES = 16 * 1024 * 1024;
const ABANDONED_MS = 3_600_000;

export interface FilesOptions {
  store: Store;
  /** Who owns workspace files, if not this process's user. */
  fileOwner: Owner | undefined;
  hasRoom: () => Promise<boolean>;
}

export function openFiles({ store, fileOwner, hasRoom }: FilesOptions, key: string): ServedFiles {
  const locate = ({ folders }: StoredSession): Workspace => ({
    root: folders.workspace,
    staging: join(folders.staging, 'uploads'),
    owner: fileOwner,
  });

  /** Leaves nothing on disk of a session that is deleted meanwhile. */
  async function change<T>(name: string, write: (workspace: Workspace) => Promise<T>): Promise<T> {
    if (!(await hasRoom())) throw lowOnDisk();
    const stored = await useSession(store, key, name);
    const workspace = locate(stored);
    const written = mkdir(workspace.staging, { recursive: true }).then(async () => {
      await Promise.all([prepareWorkspace(workspace), removeAbandonedUploads(workspace.staging)]);
      return write(workspace);
    });
    return written.finally(async () => {
      if (await eraseIfGone(store, stored.session.id, stored.folders)) {
        throw new Refusal('conflict', 'The session was deleted during the upload.');
      }
    });
  }

  const files = serveFiles({
    find: async (name) => locate(await findSession(store, key, name)),
    change,
  });
  return {
    ...files,
    write(session, path, content, options) {
      const isStream = typeof content === 'object' && Symbol.asyncIterator in content;
      return files.write(session, path, isStream ? limited(content, hasRoom) : content, options);
    },
  };
}

export function checkUploadSize(bytes: number): void {
  if (bytes > MAX_UPLOAD_BYTES) throw new Refusal('too_large', 'A file is at most 1 GB.');
}

async function* limited(
  chunks: AsyncIterable<Uint8Array>,
  hasRoom: () => Promise<boolean>,
): AsyncGenerator<Uint8Array> {
  let received = 0;
  let checkedAt = 0;
  for await (const chunk of chunks) {
    received += chunk.length;
    checkUploadSize(received);
    if (received - checkedAt > CHECK_ROOM_EVERY_BYTES) {
      if (!(await hasRoom())) throw lowOnDisk();
      checkedAt = received;
    }
    yield chunk;
  }
}

/** Removes what a process that died in the middle of an upload has left. */
async function removeAbandonedUploads(staging: string): Promise<void> {
  for (const name of await readdir(staging)) {
    const stats = await unlessMissing(lstat(join(staging, name)));
    if (stats && Date.now() - stats.mtimeMs > ABANDONED_MS)
      await rm(join(staging, name), { force: true });
  }
}
