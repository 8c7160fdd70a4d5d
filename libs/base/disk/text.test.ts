import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { decodeText } from './index.js';

const bytes = (text: string) => Buffer.from(text, 'latin1');
const anyText = fc.string({ unit: 'binary' }).filter((text) => !text.startsWith('\uFEFF'));

test('valid UTF-8 always reads as UTF-8, whatever ASCII comes before it', () => {
  const signature = fc.constantFrom(
    '',
    'BM',
    '%PDF-',
    '\0',
    '+AGE-',
    '<meta charset="windows-1252">',
    '# coding: cp1252\n',
    '\x1B[1m',
  );
  const filler = fc.constantFrom(0, 10, 1024, 300_000).map((length) => 'a'.repeat(length));
  fc.assert(
    fc.property(signature, filler, anyText, (...parts) => {
      const text = parts.join('');
      expect(decodeText(Buffer.from(text))).toBe(text);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test('a byte order mark decides, even against a declared charset, and is left out', () => {
  fc.assert(
    fc.property(anyText, fc.constantFrom(undefined, 'koi8-r'), (text, charset) => {
      const marked = (form: BufferEncoding) => Buffer.from(`\uFEFF${text}`, form);
      for (const saved of [marked('utf8'), marked('utf16le'), marked('utf16le').swap16()]) {
        expect(decodeText(saved, charset)).toBe(text);
      }
    }),
    { seed: 1 },
  );
});

test.each([
  ['with its own punctuation', 'l\x92\xE9t\xE9 \x80', 'l’été €'],
  ['that is UTF-8 in places', '\xAB\xA0\xE9t\xE9\xA0\xBB', '«\u00A0été\u00A0»'],
  ['that ends as if a UTF-8 character were cut', 'caf\xE9', 'café'],
  ['that starts like a bitmap', 'BMW a d\xE9voil\xE9', 'BMW a dévoilé'],
])('Windows-1252 %s is read as such', (_, saved, text) => {
  expect(decodeText(bytes(saved))).toBe(text);
});

test('UTF-8 that is cut inside a character stays UTF-8', () => {
  expect(decodeText(Buffer.from('été 日').subarray(0, -1))).toBe('été \uFFFD');
});

test.each([
  ['Shift_JIS', '\x93\xFA', '日'],
  ['ISO-8859-1', '\xE9\x80', 'é€'],
  ['utf-8', '\xC3\xA9t\xC3', 'ét\uFFFD'],
  ['no-such-charset', '\xC3\xA9', 'é'],
])('text that is declared as %s', (charset, saved, text) => {
  expect(decodeText(bytes(saved), charset)).toBe(text);
});
