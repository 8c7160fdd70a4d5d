import { statfs } from 'node:fs/promises';

/** Whether the file system of `path` has at least `floorMb` free. */
export async function hasRoom(path: string, floorMb: number): Promise<boolean> {
  const { bavail, bsize } = await statfs(path);
  return bavail * bsize >= floorMb * 1024 * 1024;
}
