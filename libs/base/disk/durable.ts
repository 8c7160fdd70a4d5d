import { randomUUID } from 'node:crypto';
import { closeSync, fdatasync, fsync, mkdirSync, openSync, renameSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { type Content, writeAll } from './files.js';

const syncData = promisify(fdatasync);
const syncAll = promisify(fsync);

export interface NewFile {
  path: string;
  content: Content;
}

/**
 * Puts whole files in place, in the order given, so that they survive a power cut. They are
 * written in `staging` first, so a writer whose staging folder has been removed cannot finish.
 */
export async function replaceFiles(files: NewFile[], staging: string): Promise<void> {
  const staged = files.map((file) => ({ ...file, draft: join(staging, randomUUID()) }));
  const changedFolders = new Set<string>();
  try {
    await Promise.all(staged.map(({ draft, content }) => writeSynced(draft, content)));
    for (const { draft, path } of staged) {
      const created = mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      renameSync(draft, path);
      for (const folder of foldersUpTo(dirname(created ?? path), path)) changedFolders.add(folder);
    }
  } catch (error) {
    await Promise.allSettled(staged.map(({ draft }) => rm(draft, { force: true })));
    throw error;
  }
  // Windows cannot flush a folder.
  if (process.platform !== 'win32') await Promise.all([...changedFolders].map(syncFolder));
}

function foldersUpTo(top: string, path: string): string[] {
  const parent = dirname(path);
  return parent.length <= top.length ? [parent] : [parent, ...foldersUpTo(top, parent)];
}

async function writeSynced(path: string, content: Content): Promise<void> {
  const file = openSync(path, 'wx', 0o600);
  try {
    await writeAll(file, content);
    await syncData(file);
  } finally {
    closeSync(file);
  }
}

async function syncFolder(path: string): Promise<void> {
  const folder = openSync(path, 'r');
  await syncAll(folder).finally(() => closeSync(folder));
}
