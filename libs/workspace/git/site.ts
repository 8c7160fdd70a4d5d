import { chown, mkdir } from 'node:fs/promises';
import type { Sandbox } from '#sandbox';
import type { Workspace } from '../files/root.js';

export interface Site {
  sandbox: Sandbox;
  workspace: Workspace;
  /** The session's folder for snapshots and patches: beside the workspace, and unseen by jobs. */
  folder: string;
}

/** The message is for the job's caller. */
export class RepoError extends Error {}

/** Keeps git from the settings and credentials of whoever runs errand, where there is no sandbox. */
export const NO_SETTINGS = {
  HOME: '/nonexistent',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_ATTR_NOSYSTEM: '1',
};

/** Makes a folder that commands can write in. Its parent must exist. */
export async function makeOwned({ workspace: { owner } }: Site, path: string): Promise<void> {
  await mkdir(path);
  if (owner) await chown(path, owner.uid, owner.gid);
}
