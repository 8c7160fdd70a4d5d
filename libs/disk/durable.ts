import { randomUUID } from 'node:crypto';
import { mkdir, open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';

export interface NewFile {
  path: string;
  content: string | Uint8Array | AsyncIterable<string | Uint8Array>;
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
      const created = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await rename(draft, path);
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

async function writeSynced(path: string, content: NewFile['content']): Promise<void> {
  const file = await open(path, 'wx', 0o600);
  try {
    await writeFile(file, content);
    await file.datasync();
  } finally {
    await file.close();
  }
}

async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, 'r');
  try {
    await folder.sync();
  } finally {
    await folder.close();
  }
}
