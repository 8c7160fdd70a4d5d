import { isUtf8 } from 'node:buffer';
import { TextDecoder } from 'node:util';
import { getBOMEncoding, legacyHookDecode, normalizeEncoding } from '@exodus/bytes/encoding.js';

/**
 * Decodes text by the Encoding Standard: a byte order mark decides first, then a known `charset`.
 * Text with neither is UTF-8 if it is valid as such, and otherwise Windows-1252.
 */
export function decodeText(bytes: Uint8Array, charset = ''): string {
  const encoding = normalizeEncoding(charset) ?? (isUtf8(bytes) ? 'utf-8' : 'windows-1252');
  return legacyHookDecode(bytes, encoding);
}

/** Decodes a file piece by piece. What follows is unknown, so without a mark it is UTF-8. */
export function createDecoder(firstBytes: Uint8Array): TextDecoder {
  return new TextDecoder(getBOMEncoding(firstBytes) ?? 'utf-8');
}

export function encodingOf(bytes: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  return bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : 'utf-8';
}
