// Redis notes that a session is cleared, and its memory is erased afterwards. The process that was
// asked can die or freeze in between, so the session's next job first does the same work.
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { removeTree } from '#base/disk';
import { stopDistillation } from './distill.js';

const MARKER = '.cleared';

type Folders = Record<'root' | 'memory' | 'staging', string>;

/** Erases the memory once for each clearing, whoever calls this, however often and however late. */
export async function finishClearings(folders: Folders, clearings: string[]): Promise<void> {
  for (const clearing of clearings) {
    const tombstone = join(folders.root, 'cleared', clearing);
    if (!existsSync(tombstone)) await moveMemory(folders, tombstone);
    for (const name of await readdir(tombstone))
      if (name !== MARKER) await removeTree(join(tombstone, name));
  }
}

/** The marker keeps the tombstone from being empty, and so no second rename can replace it. */
async function moveMemory({ root, memory, staging }: Folders, tombstone: string): Promise<void> {
  await stopDistillation(staging);
  await mkdir(join(root, 'cleared'), { recursive: true });
  try {
    await mkdir(join(memory, MARKER), { recursive: true });
    await rename(memory, tombstone);
  } catch (error) {
    if (!existsSync(tombstone)) throw error;
  }
  // One that has begun meanwhile has read the old memory too.
  await stopDistillation(staging);
}
