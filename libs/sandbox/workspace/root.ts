import { chmod, chown, mkdir } from 'node:fs/promises';
import type { Owner } from '../owner.js';

export interface Workspace {
  root: string;
  /** Where files are written before they take their place: outside `root`, on its file system. */
  staging: string;
  owner: Owner | undefined;
}

/** Makes the workspace, and opens it again if a command has closed it to itself. */
export async function prepareWorkspace({ root, owner }: Workspace): Promise<void> {
  await mkdir(root, { recursive: true });
  await Promise.all([chmod(root, 0o700), owner && chown(root, owner.uid, owner.gid)]);
}
