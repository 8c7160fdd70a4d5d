import { join } from 'node:path';
import { removeTree } from '#base/disk';

/** In this order, a folder whose erasure was cut short still opens, and a repeat finishes it. */
const NAMES = [
  'conversation.json',
  'state.json',
  'summary.json',
  'exact.json',
  'semantic.json',
  'history',
  'images',
];

/** Erases what a folder remembers. A user's own folder may hold other things, which stay. */
export async function eraseMemory(folder: string): Promise<void> {
  for (const name of NAMES) await removeTree(join(folder, name));
}
