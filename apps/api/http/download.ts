import { basename } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { ApiResponse } from '@nestjs/swagger';
import type { Response } from 'express';
import type { Download } from '#service';

/** A transfer that moves nothing for this long is dropped. */
export const STALL_MS = 60_000;

export const BYTES = { type: 'string', format: 'binary' } as const;

export function AnswersBytes(description: string): MethodDecorator {
  const content = { 'application/octet-stream': { schema: BYTES } };
  return ApiResponse({ status: 200, description, content });
}

/** A job wrote these bytes, so no browser may take them for a page. */
export async function sendDownload(
  response: Response,
  { size, bytes }: Download,
  path: string,
): Promise<void> {
  response.attachment(basename(path)).setTimeout(STALL_MS);
  response.set({
    'Content-Type': 'application/octet-stream',
    'Content-Length': String(size),
    'X-Content-Type-Options': 'nosniff',
  });
  let sent = 0;
  const sending = pipeline(bytes, response, { end: false });
  bytes.on('data', (chunk: Buffer) => (sent += chunk.length));
  await sending.finally(() => bytes.destroy());
  // If a command has cut the file short meanwhile, only a broken connection can say so.
  if (sent < size) response.destroy();
  else response.end();
}
