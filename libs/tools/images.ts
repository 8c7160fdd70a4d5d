import type { FileHandle } from 'node:fs/promises';
import type { ToolResult } from '#agent';

const MAX_IMAGE_BYTES = 10 * 1024 * 1024;
const HEAD_BYTES = 16;

/** The first bytes of each type, in hex. */
const SIGNATURES = Object.entries({
  'image/png': /^89504e470d0a1a0a/,
  'image/jpeg': /^ffd8ff/,
  'image/gif': /^474946383[79]61/,
  'image/webp': /^52494646.{8}57454250/,
});

/** The file as an image, if its first bytes say that it is one. Leaves the read position alone. */
export async function readImage(
  file: FileHandle,
  path: string,
  size: number,
): Promise<ToolResult | undefined> {
  const head = await readStart(file, HEAD_BYTES);
  const [type] = SIGNATURES.find(([, signature]) => signature.test(head.toString('hex'))) ?? [];
  if (!type) return undefined;
  const facts = `${JSON.stringify(path)} is an image (${type}, ${size} bytes)`;
  if (size > MAX_IMAGE_BYTES) {
    return {
      status: 'error',
      output: `Error: ${facts}, over the limit of 10 MB. Use sh to shrink it.`,
    };
  }
  const image = `data:${type};base64,${(await readStart(file, size)).toString('base64')}`;
  return { status: 'ok', output: `${facts}.`, file: path, image };
}

export async function readStart(file: FileHandle, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, 0);
  return buffer.subarray(0, bytesRead);
}
