import { readdir, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '#base/disk';
import { isMessagesFile } from './messages.js';

/** In this order, a folder whose erasure was cut short still opens, and a repeat finishes it. */
const FILES = ['conversation.json', 'state.json', 'summary.json', 'exact.json', 'semantic.json'];
const FOLDERS = ['history', 'images'];

/** Erases what a folder remembers. A user's own folder may hold other things, in images/ too. */
export async function eraseMemory(folder: string): Promise<void> {
  const erase = (name: string): Promise<void> => rm(join(folder, name), { force: true });
  for (const name of FILES.flatMap((file) => [file, `${file}.bad`])) await erase(name);
  for (const inner of FOLDERS) {
    const names = (await unlessMissing(readdir(join(folder, inner)))) ?? [];
    for (const name of names.map((one) => `${inner}/${one}`).filter(isMessagesFile))
      await erase(name);
    // This removes only a folder that is now empty.
    await rmdir(join(folder, inner)).catch(() => undefined);
  }
}
