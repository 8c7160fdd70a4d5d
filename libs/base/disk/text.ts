import { isUtf8 } from 'node:buffer';

/** Decodes a file as editors save it: UTF-8, UTF-16 with a byte order mark, or Windows-1252. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = encodingOf(bytes);
  const text = new TextDecoder(encoding).decode(bytes);
  if (encoding !== 'utf-8' || isUtf8(bytes)) return text;
  // A few bad bytes are damage, and a few good sequences are chance.
  const count = (characters: RegExp): number => text.length - text.replace(characters, '').length;
  if (count(/[\u0080-\uFFFC]+/g) >= count(/\uFFFD+/g)) return text;
  // Unless it streams, Node 20 reads Windows-1252 as Latin-1.
  return new TextDecoder('windows-1252').decode(bytes, { stream: true });
}

export function encodingOf(bytes: Uint8Array): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'utf-16le';
  return bytes[0] === 0xfe && bytes[1] === 0xff ? 'utf-16be' : 'utf-8';
}
