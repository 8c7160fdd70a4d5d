import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { unlessMissing } from '#base/disk';
import { isMessagesFile } from './messages.js';

/** In this order, a folder whose erasure was cut short still opens, and a repeat finishes it. */
const FILES = ['conversation.json', 'state.json', 'summary.json', 'exact.json', 'semantic.json'];
const FOLDERS = ['history', 'images'];

/** Erases what a folder remembers. */
export function eraseMemory(folder: string): Promise<void> {
  return takeOut(folder, (name) => rm(join(folder, name), { force: true }));
}

/** Moves what a folder remembers to a new memory folder inside it. Gives that, if there was anything. */
export async function setMemoryAside(folder: string): Promise<string | undefined> {
  if (!FILES.some((name) => existsSync(join(folder, name)))) return undefined;
  const parent = join(folder, 'earlier');
  await mkdir(parent, { recursive: true });
  const aside = await mkdtemp(join(parent, `${new Date().toISOString().slice(0, 10)}-`));
  await takeOut(folder, async (name) => {
    await mkdir(dirname(join(aside, name)), { recursive: true });
    await unlessMissing(rename(join(folder, name), join(aside, name)));
  });
  return aside;
}

/** A user's own folder may hold other things, in images/ too, and those stay. */
async function takeOut(folder: string, take: (name: string) => Promise<void>): Promise<void> {
  for (const name of FILES.flatMap((file) => [file, `${file}.bad`])) await take(name);
  for (const inner of FOLDERS) {
    const names = (await unlessMissing(readdir(join(folder, inner)))) ?? [];
    for (const name of names.map((one) => `${inner}/${one}`).filter(isMessagesFile))
      await take(name);
    // This removes only a folder that is now empty.
    await rmdir(join(folder, inner)).catch(() => undefined);
  }
}
