import { type FileHandle, lstat, readdir, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Request, Response } from 'express';
import { unlessMissing } from '#base/disk';
import { lowOnDisk, Refusal } from '#protocol';

const MAX_UPLOAD_BYTES = 1024 ** 3;
const CHECK_ROOM_EVERY_BYTES = 16 * 1024 * 1024;
const STALL_MS = 60_000;
const ABANDONED_MS = 3_600_000;

/** Refuses at once what can be refused by its headers. The result gives the body. */
export async function acceptUpload(
  request: Request,
  hasRoom: () => Promise<boolean>,
): Promise<AsyncIterable<Buffer>> {
  const tooLarge = new Refusal('too_large', 'A file is at most 1 GB.');
  if (Number(request.header('content-length')) > MAX_UPLOAD_BYTES) throw tooLarge;
  if (!(await hasRoom())) throw lowOnDisk();
  request.setTimeout(STALL_MS);

  async function* body(): AsyncGenerator<Buffer> {
    // The connection has to outlive a refusal, to carry it.
    const chunks: AsyncIterable<Buffer> = request.iterator({ destroyOnReturn: false });
    let received = 0;
    let checkedAt = 0;
    for await (const chunk of chunks) {
      received += chunk.length;
      if (received > MAX_UPLOAD_BYTES) throw tooLarge;
      if (received - checkedAt > CHECK_ROOM_EVERY_BYTES) {
        if (!(await hasRoom())) throw lowOnDisk();
        checkedAt = received;
      }
      yield chunk;
    }
  }
  return body();
}

/** Removes what an API process that died in mid upload has left. */
export async function removeAbandonedUploads(staging: string): Promise<void> {
  for (const name of await readdir(staging)) {
    const stats = await unlessMissing(lstat(join(staging, name)));
    if (stats && Date.now() - stats.mtimeMs > ABANDONED_MS)
      await rm(join(staging, name), { force: true });
  }
}

/** A job wrote these bytes, so no browser may take them for a page. */
export async function sendFile(
  response: Response,
  file: FileHandle,
  path: string,
  size: number,
): Promise<void> {
  response.attachment(basename(path)).setTimeout(STALL_MS);
  response.set({
    'Content-Type': 'application/octet-stream',
    'Content-Length': String(size),
    'X-Content-Type-Options': 'nosniff',
  });
  if (size > 0) {
    const content = file.createReadStream({ end: size - 1, autoClose: false });
    await pipeline(content, response, { end: false }).finally(() => content.destroy());
    // A command cut the file short meanwhile; only a broken connection can say so now.
    if (content.bytesRead < size) response.destroy();
  }
  response.end();
}
