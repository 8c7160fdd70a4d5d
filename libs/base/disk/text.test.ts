import { expect, test } from '@jest/globals';
import { decodeText } from './index.js';

test.each([
  ['Windows-1252', 'l\x92\xE9t\xE9 \x80', 'l’été €'],
  ['Windows-1252 that is UTF-8 in places', '\xAB\xA0\xE9t\xE9\xA0\xBB', '«\u00A0été\u00A0»'],
  ['UTF-8 with a bad byte', '\xC3\xA9t\xC3\xA9 \xFF', 'été \uFFFD'],
])('%s is read as such', (_, bytes, text) => {
  expect(decodeText(Buffer.from(bytes, 'latin1'))).toBe(text);
});
