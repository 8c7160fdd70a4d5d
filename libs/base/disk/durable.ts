import { randomUUID } from 'node:crypto';
import { fdatasync, fsync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { type Content, quick, writeAll } from './quick.js';

const syncData = promisify(fdatasync);
const syncAll = promisify(fsync);

export interface NewFile {
  path: string;
  content: Content;
}

/**
 * Puts whole files in place, in the order given, so that they survive a power cut. They are
 * written in `staging` first: removing that folder takes away a writer's right to finish.
 */
export async function replaceFiles(files: NewFile[], staging: string): Promise<void> {
  const staged = files.map((file) => ({ ...file, draft: join(staging, randomUUID()) }));
  const changedFolders = new Set<string>();
  try {
    await Promise.all(staged.map(({ draft, content }) => writeSynced(draft, content)));
    for (const { draft, path } of staged) {
      const isThere = changedFolders.has(dirname(path));
      const created = isThere ? undefined : await quick.mkdir(dirname(path), 0o700);
      await quick.rename(draft, path);
      for (const folder of foldersUpTo(dirname(created ?? path), path)) changedFolders.add(folder);
    }
  } catch (error) {
    await Promise.allSettled(staged.map(({ draft }) => rm(draft, { force: true })));
    throw error;
  }
  await Promise.all([...changedFolders].map(syncFolder));
}

function foldersUpTo(top: string, path: string): string[] {
  const parent = dirname(path);
  return parent.length <= top.length ? [parent] : [parent, ...foldersUpTo(top, parent)];
}

async function writeSynced(path: string, content: Content): Promise<void> {
  const file = await quick.open(path, 'wx', 0o600);
  try {
    await writeAll(file, content);
    await syncData(file);
  } finally {
    await quick.close(file);
  }
}

async function syncFolder(path: string): Promise<void> {
  const folder = await quick.open(path, 'r');
  await syncAll(folder).finally(() => quick.close(folder));
}
