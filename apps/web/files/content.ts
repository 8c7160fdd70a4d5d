// Decides how a workspace's file is previewed. Its bytes are hostile, and its name may lie.
import type { WorkspaceFile } from '#protocol';
import { toDataUrl } from '../lib/data-url.js';

export const MAX_TEXT_BYTES = 256 * 1024;
const MAX_IMAGE_BYTES = 10 * 1024 * 1024;

/** In an `<img>`, an SVG runs no script and loads nothing. */
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp|avif|bmp|svg\+xml)$/;

export type Content =
  | { type: 'text'; text: string; isCut: boolean }
  | { type: 'image'; url: string }
  | { type: 'binary' };

export function isImage({ media_type, size }: WorkspaceFile): boolean {
  return IMAGE_TYPE.test(media_type) && size > 0 && size <= MAX_IMAGE_BYTES;
}

export async function readImage(
  chunks: AsyncIterable<Uint8Array>,
  { media_type: type }: WorkspaceFile,
): Promise<Content> {
  const { start, isCut } = await readStart(chunks, MAX_IMAGE_BYTES);
  if (isCut) return { type: 'binary' };
  return { type: 'image', url: await toDataUrl(new Blob([start], { type })) };
}

export async function readText(chunks: AsyncIterable<Uint8Array>): Promise<Content> {
  const { start, isCut } = await readStart(chunks, MAX_TEXT_BYTES);
  const text = decodeText(new Uint8Array(await start.arrayBuffer()), isCut);
  return text.includes('\0') ? { type: 'binary' } : { type: 'text', text, isCut };
}

/** Leaving the loop ends the download, so a large file costs no more than its start. */
async function readStart(
  chunks: AsyncIterable<Uint8Array>,
  limit: number,
): Promise<{ start: Blob; isCut: boolean }> {
  const parts: BlobPart[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    parts.push(new Uint8Array(chunk));
    size += chunk.length;
    if (size > limit) break;
  }
  return { start: new Blob(parts).slice(0, limit), isCut: size > limit };
}

/** Reads text as errand does: UTF-16 with a byte order mark, UTF-8, or else Windows-1252. */
function decodeText(bytes: Uint8Array, isCut: boolean): string {
  const decode = (encoding: string, fatal = false): string =>
    new TextDecoder(encoding, { fatal }).decode(bytes, { stream: isCut });
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return decode('utf-16le');
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return decode('utf-16be');
  try {
    return decode('utf-8', true);
  } catch {
    return decode('windows-1252');
  }
}
