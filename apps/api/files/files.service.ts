import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Inject, Injectable } from '@nestjs/common';
import { Refusal } from '#protocol';
import { eraseIfGone, type Store, type StoredSession } from '#store';
import { prepareWorkspace, type Workspace, writeFile } from '#workspace';
import { DISK, type Disk, STORE } from '../context.js';

@Injectable()
export class FilesService {
  constructor(
    @Inject(STORE) private readonly store: Store,
    @Inject(DISK) private readonly disk: Disk,
  ) {}

  /** Leaves nothing on disk of a session that is deleted meanwhile. */
  write(
    stored: StoredSession,
    path: string,
    body: Uint8Array | AsyncIterable<Uint8Array>,
  ): Promise<unknown> {
    const workspace = this.workspaceOf(stored);
    const write = async (): Promise<unknown> => {
      await mkdir(workspace.staging, { recursive: true });
      await prepareWorkspace(workspace);
      return writeFile(workspace, path, body);
    };
    return write().finally(async () => {
      if (await eraseIfGone(this.store, stored.session.id, stored.folders)) {
        throw new Refusal('conflict', 'The session was deleted during the upload.');
      }
    });
  }

  private workspaceOf({ folders }: StoredSession): Workspace {
    return {
      root: folders.workspace,
      staging: join(folders.staging, 'uploads'),
      owner: this.disk.owner,
    };
  }
}
