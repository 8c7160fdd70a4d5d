import { mkdir, mkdtemp, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { listMessagesFiles, listOwnFiles } from './own-files.js';

/** In this order, a folder whose erasure was cut short still opens, and a repeat finishes it. */
const FILES = ['conversation.json', 'state.json', 'summary.json', 'exact.json', 'semantic.json'];
const FOLDERS = ['history', 'images'];

/** Erases what a folder remembers. In a user's folder, what is not plainly a memory's stays. */
export async function eraseMemory(folder: string, { isUsers = false } = {}): Promise<void> {
  const names = await (isUsers ? listOwnFiles(folder) : listByName(folder));
  await takeOut(folder, names, (name) => rm(join(folder, name), { force: true }));
}

/** Moves what a user's folder remembers to a new one inside it. Gives that, if there was anything. */
export async function setMemoryAside(folder: string): Promise<string | undefined> {
  const names = await listOwnFiles(folder);
  if (names.length === 0) return undefined;
  const parent = join(folder, 'earlier');
  await mkdir(parent, { recursive: true });
  const aside = await mkdtemp(join(parent, `${new Date().toISOString().slice(0, 10)}-`));
  await takeOut(folder, names, async (name) => {
    await mkdir(dirname(join(aside, name)), { recursive: true });
    await rename(join(folder, name), join(aside, name));
  });
  return aside;
}

async function listByName(folder: string): Promise<string[]> {
  const inner = await Promise.all(FOLDERS.map((name) => listMessagesFiles(folder, name)));
  return [...FILES.flatMap((file) => [file, `${file}.bad`]), ...inner.flat()];
}

async function takeOut(
  folder: string,
  names: string[],
  take: (name: string) => Promise<void>,
): Promise<void> {
  for (const name of names) await take(name);
  for (const inner of FOLDERS.filter((one) => names.some((name) => dirname(name) === one))) {
    // This removes only a folder that is now empty.
    await rmdir(join(folder, inner)).catch(() => undefined);
  }
}
