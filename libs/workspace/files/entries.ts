import { lstat, rename } from 'node:fs/promises';
import { codeOf } from '#base';
import { unlessMissing } from '#base/disk';
import { PathError } from './errors.js';
import type { FileFacts } from './files.js';
import { withPlace } from './resolve.js';
import type { Workspace } from './root.js';

/** What a path leads to, be it a file or a folder. */
export function statPath(workspace: Workspace, path: string): Promise<FileFacts> {
  return withPlace(workspace, path, {}, async (place) => ({
    path: place.path,
    stats: await lstat(place.at),
  }));
}

/** A link that leads nowhere takes its name too. Makes the folders above the name. */
export function isNameTaken(workspace: Workspace, path: string): Promise<boolean> {
  return withPlace(
    workspace,
    path,
    { keepLink: true, makeFolders: true },
    async ({ at }) => (await unlessMissing(lstat(at))) !== undefined,
  );
}

export async function makeFolders(workspace: Workspace, path: string): Promise<void> {
  // Finding the place of any name in a folder makes that folder.
  await isNameTaken(workspace, `${path}/_`);
}

/** Moves a file, a folder, or a link itself, over a file of the new name. Gives the new path. */
export function movePath(workspace: Workspace, from: string, to: string): Promise<string> {
  return withPlace(workspace, from, { keepLink: true }, async (source) => {
    if (source.path === '') throw new PathError('unusable', from, 'is the workspace itself');
    await lstat(source.at);
    return withPlace(workspace, to, { keepLink: true, makeFolders: true }, async (target) => {
      await rename(source.at, target.at).catch((error: unknown) => {
        const why = MOVE_FAULTS[codeOf(error) ?? ''];
        throw why ? new PathError('unusable', to, why) : error;
      });
      return target.path;
    });
  });
}

const IS_FOLDER = 'is a folder. Give the whole new path, with the name';
const MOVE_FAULTS: Partial<Record<string, string>> = {
  EISDIR: IS_FOLDER,
  ENOTEMPTY: IS_FOLDER,
  EEXIST: IS_FOLDER,
  EBUSY: IS_FOLDER,
  EINVAL: 'is inside the folder that is to be moved',
  EXDEV: 'is on another file system. Copy the file, then delete it',
};
