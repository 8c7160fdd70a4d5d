import type { FileHandle } from 'node:fs/promises';
import type { ToolResult } from '#agent';
import { MAX_IMAGE_BYTES } from '#protocol';

export async function readImage(
  file: FileHandle,
  type: string,
  { path, bytes: size }: { path: string; bytes: number },
): Promise<ToolResult> {
  const facts = `${JSON.stringify(path)} is an image (image/${type}, ${size} bytes)`;
  if (size > MAX_IMAGE_BYTES) {
    return {
      status: 'error',
      output: `Error: ${facts}, over the limit of 10 MB. Use sh to shrink it.`,
    };
  }
  const image = `data:image/${type};base64,${(await readStart(file, size)).toString('base64')}`;
  return { status: 'ok', output: `${facts}.`, file: path, image };
}

/** Leaves the read position alone. */
export async function readStart(file: FileHandle, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0);
  return buffer.subarray(0, bytesRead);
}
