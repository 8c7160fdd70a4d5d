import { constants } from 'node:fs';
import { quick } from '#base/disk';

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW } = constants;

/** An open folder. Names are looked up in it, wherever a command moves or swaps it meanwhile. */
export interface Folder {
  fd: number;
  close(): Promise<void>;
  pathOf(name: string): string;
}

/** Fails on a symbolic link. */
export async function openFolder(path: string): Promise<Folder> {
  const fd = await quick.open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  // Only Linux can name a handle. Elsewhere there is no sandbox for a race to escape from.
  const base = process.platform === 'linux' ? `/proc/self/fd/${fd}` : path;
  return { fd, close: () => quick.close(fd), pathOf: (name) => `${base}/${name}` };
}
