import { isUtf8 } from 'node:buffer';
import { sniff } from '../files/text.js';

const LONGEST_CHARACTER_BYTES = 4;

/** A body's text, by its byte order mark, its header or its own declaration. None if it is binary. */
export async function decodeBody(bytes: Buffer, contentType: string): Promise<string | undefined> {
  const declared = /charset\s*=\s*["']?([\w:.-]+)/i.exec(contentType)?.[1];
  const isBinary = sniff(bytes) === 'binary' && !/^utf-16/i.test(declared ?? '');
  if (isBinary || bytes.toString('latin1', 0, 5) === '%PDF-') return undefined;
  const { decodeBuffer } = await import('encoding-sniffer');
  return decodeBuffer(bytes, {
    transportLayerEncodingLabel: declared,
    defaultEncoding: looksLikeUtf8(bytes) ? 'utf-8' : 'windows-1252',
    // Only markup can declare its own encoding; other text may merely quote a declaration.
    ...(!/html|xml|^$/i.test(contentType) && { maxBytes: LONGEST_CHARACTER_BYTES }),
  });
}

/** A body that was cut can end inside a character. */
function looksLikeUtf8(bytes: Buffer): boolean {
  if (isUtf8(bytes)) return true;
  const lastLead = bytes.findLastIndex((byte) => byte >= 0xc0);
  const before = bytes.subarray(0, lastLead);
  const endsInside = bytes.length - lastLead < LONGEST_CHARACTER_BYTES;
  return endsInside && isUtf8(before) && before.some((byte) => byte >= 0x80);
}
