import type { Stats } from 'node:fs';
import { addAbortSignal, PassThrough, Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { ZipFile } from 'yazl';
import { readFile, readRange } from './files.js';
import { PathError } from './resolve.js';
import type { Workspace } from './root.js';

/** What a member takes in memory, apart from its name. */
const MEMBER_BYTES = 1200;

export interface ZipEntry {
  path: string;
  /** Its whole path in the archive. */
  name: string;
  /** Set if it is a folder. */
  folder?: Stats;
}

/** In an archive, a backslash reads as a folder and a leading `a:` as a drive. */
export function fitsZip(name: string): boolean {
  return !/^[a-z]:|\\/i.test(name);
}

/** A zip ends with a list of its members, so it keeps each, with three copies of its name. */
export function estimateZipMemory(members: ZipEntry[]): number {
  return members.reduce((sum, { name }) => sum + MEMBER_BYTES + 3 * Buffer.byteLength(name), 0);
}

/** Streams an archive. A file that is deleted before its turn is left out. */
export async function* packZip(
  workspace: Workspace,
  members: ZipEntry[],
  signal?: AbortSignal,
): AsyncGenerator<Buffer> {
  const { default: yazl } = await import('yazl');
  const archive = new yazl.ZipFile();
  const output = archive.outputStream.pipe(new PassThrough());
  const fail = (error: Error): void => void output.destroy(error);
  const unwanted = new AbortController();
  archive.on('error', fail);
  const stop = AbortSignal.any([unwanted.signal, ...(signal ? [signal] : [])]);
  feed(workspace, archive, members, stop).catch(fail);
  try {
    yield* output;
  } finally {
    unwanted.abort();
  }
}

/** One file is open at a time. */
async function feed(
  workspace: Workspace,
  archive: ZipFile,
  members: ZipEntry[],
  signal: AbortSignal,
): Promise<void> {
  // The archive keeps each member's callback to its end, so a callback must not hold a stream.
  let content: Readable;
  const giveContent = (take: (error: null, stream: Readable) => void): void => take(null, content);
  for (const { path, name, folder } of members) {
    if (folder) {
      archive.addEmptyDirectory(name, { mtime: folder.mtime, mode: folder.mode });
      continue;
    }
    await readFile(workspace, path, async (file, { stats: { size, mtime, mode } }) => {
      content = Readable.from(readRange(file, 0, size, signal), { objectMode: false });
      archive.addReadStreamLazy(name, { mtime, mode }, giveContent);
      // Unlike `finished` alone, this also ends a stream that nobody reads any more.
      await finished(addAbortSignal(signal, content));
    }).catch((error: unknown) => {
      if (!(error instanceof PathError && error.fault === 'missing')) throw error;
    });
  }
  archive.end();
}
