import * as fs from 'node:fs';
import { promisify } from 'node:util';
import { unlessMissing } from './missing.js';

/** Of each window, file calls may block the event loop for this share. */
const WINDOW_MS = 200;
const BLOCKING_SHARE = 0.25;
/** After a call this slow, the file system is taken to be remote or busy for a while. */
const SLOW_CALL_MS = 20;
const REST_MS = 1000;

let windowEnds = 0;
let blockedMs = 0;

function mayBlock(now: number): boolean {
  if (now >= windowEnds) {
    windowEnds = now + WINDOW_MS;
    blockedMs = 0;
  }
  return blockedMs < WINDOW_MS * BLOCKING_SHARE;
}

/**
 * On a local disk, handing a small file call to Node's threads costs several times the call. So it
 * is made on the spot, for as long as such calls prove quick.
 */
export function quickly<Args extends unknown[], Result>(
  direct: (...args: Args) => Result,
  pooled: (...args: NoInfer<Args>) => Promise<NoInfer<Result>>,
): (...args: Args) => Promise<Result> {
  return async (...args) => {
    const start = performance.now();
    if (!mayBlock(start)) return pooled(...args);
    try {
      return direct(...args);
    } finally {
      const took = performance.now() - start;
      blockedMs += took;
      if (took > SLOW_CALL_MS) [blockedMs, windowEnds] = [Infinity, start + took + REST_MS];
    }
  };
}

/** Calls whose cost does not grow with a file's size. */
export const quick = {
  open: quickly(fs.openSync, promisify(fs.open)),
  close: quickly(fs.closeSync, promisify(fs.close)),
  fchown: quickly(fs.fchownSync, promisify(fs.fchown)),
  fchmod: quickly(fs.fchmodSync, promisify(fs.fchmod)),
  fstat: quickly((fd: number) => fs.fstatSync(fd), promisify(fs.fstat)),
  chmod: quickly(fs.chmodSync, fs.promises.chmod),
  chown: quickly(fs.chownSync, fs.promises.chown),
  rename: quickly(fs.renameSync, fs.promises.rename),

  statfs: quickly((path: string) => fs.statfsSync(path), fs.promises.statfs),
  /** For folders that errand keeps small. */
  readdir: quickly((path: string) => fs.readdirSync(path), fs.promises.readdir),
  readlink: quickly((path: string) => fs.readlinkSync(path), fs.promises.readlink),
  /** With its parents. Gives the first folder that it had to make. */
  mkdir: quickly(
    (path: string, mode?: number) => fs.mkdirSync(path, { recursive: true, mode }),
    (path, mode?) => fs.promises.mkdir(path, { recursive: true, mode }),
  ),
  /** Undefined if nothing has that name. */
  lstat: quickly(
    (path: string) => fs.lstatSync(path, { throwIfNoEntry: false }),
    (path) => unlessMissing(fs.promises.lstat(path)),
  ),
};

const SMALL_BYTES = 64 * 1024;
const writePooled = promisify(fs.writeFile);
const writeSmall = quickly(
  (fd: number, bytes: string | Uint8Array) => fs.writeFileSync(fd, bytes),
  writePooled,
);
const readSmall = quickly((path: string) => fs.readFileSync(path), fs.promises.readFile);

export type Content = string | Uint8Array | AsyncIterable<string | Uint8Array>;

export async function writeAll(fd: number, content: Content, signal?: AbortSignal): Promise<void> {
  const isWhole = typeof content === 'string' || ArrayBuffer.isView(content);
  for await (const piece of isWhole ? [content] : content) {
    signal?.throwIfAborted();
    await (piece.length <= SMALL_BYTES ? writeSmall : writePooled)(fd, piece);
  }
}

/** A file that errand itself wrote, or undefined if it is not there. */
export async function readOwnFile(path: string): Promise<Buffer | undefined> {
  const stats = await quick.lstat(path);
  const isSmall = stats?.isFile() && stats.size <= SMALL_BYTES;
  return stats && unlessMissing(isSmall ? readSmall(path) : fs.promises.readFile(path));
}
