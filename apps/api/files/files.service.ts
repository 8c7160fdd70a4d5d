import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable } from '@nestjs/common';
import type { Request, Response } from 'express';
import { type List, Refusal, type WorkspaceFile } from '#protocol';
import { eraseIfGone, findSession, type Store, type StoredSession, useSession } from '#store';
import { deleteFile, prepareWorkspace, readFile, type Workspace, writeFile } from '#workspace';
import { DISK, type Disk, STORE } from '../context.js';
import { describeFile, listFiles } from './listing.js';
import { acceptUpload, removeAbandonedUploads, sendFile } from './transfer.js';

@Injectable()
export class FilesService {
  constructor(
    @Inject(STORE) private readonly store: Store,
    @Inject(DISK) private readonly disk: Disk,
  ) {}

  async list(
    key: string,
    session: string,
    page: { limit: number; after?: string },
  ): Promise<List<WorkspaceFile>> {
    return listFiles(await this.find(key, session), page.limit, page.after);
  }

  async download(key: string, session: string, path: string, response: Response): Promise<void> {
    await readFile(await this.find(key, session), path, (file, { stats }) =>
      sendFile(response, file, path, stats.size),
    );
  }

  async upload(
    key: string,
    session: string,
    path: string,
    request: Request,
  ): Promise<WorkspaceFile> {
    const body = await acceptUpload(request, this.disk.hasRoom);
    return this.write(await useSession(this.store, key, session), path, body);
  }

  /** Leaves nothing on disk of a session that is deleted meanwhile. */
  write(
    stored: StoredSession,
    path: string,
    body: Uint8Array | AsyncIterable<Uint8Array>,
  ): Promise<WorkspaceFile> {
    const workspace = this.workspaceOf(stored);
    const write = async (): Promise<WorkspaceFile> => {
      await mkdir(workspace.staging, { recursive: true });
      await Promise.all([prepareWorkspace(workspace), removeAbandonedUploads(workspace.staging)]);
      return describeFile(await writeFile(workspace, path, body));
    };
    return write().finally(async () => {
      if (await eraseIfGone(this.store, stored.session.id, stored.folders)) {
        throw new Refusal('conflict', 'The session was deleted during the upload.');
      }
    });
  }

  async delete(key: string, session: string, path: string): Promise<void> {
    await deleteFile(await this.find(key, session), path);
  }

  private async find(key: string, session: string): Promise<Workspace> {
    return this.workspaceOf(await findSession(this.store, key, session));
  }

  private workspaceOf({ folders }: StoredSession): Workspace {
    return {
      root: folders.workspace,
      staging: join(folders.staging, 'uploads'),
      owner: this.disk.owner,
    };
  }
}
