import { quick } from './quick.js';

/** Whether the file system of `path` has at least `floorMb` free. */
export async function hasRoom(path: string, floorMb: number): Promise<boolean> {
  const { bavail, bsize } = await quick.statfs(path);
  return bavail * bsize >= floorMb * 1024 * 1024;
}
