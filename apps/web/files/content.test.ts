import { expect, test } from '@jest/globals';
import { MAX_TEXT_BYTES, readText } from './content.js';

async function* once(bytes) {
  yield bytes;
}

const TEXT = 'café\r\n';
const utf16 = Buffer.from(`\uFEFF${TEXT}`, 'utf16le');

test.each([
  ['UTF-8', Buffer.from(TEXT)],
  ['UTF-8 with a byte order mark', Buffer.from(`\uFEFF${TEXT}`)],
  ['UTF-16 LE', utf16],
  ['UTF-16 BE', Buffer.from(utf16).swap16()],
  ['Windows-1252', Buffer.from(TEXT, 'latin1')],
])('text in %s is read', async (_, bytes) => {
  expect(await readText(once(bytes))).toEqual({ type: 'text', text: TEXT, isCut: false });
});

test('a long file is read no further than its preview, which ends on a whole character', async () => {
  let sent = 0;
  async function* long() {
    for (; sent < 1000; sent++) yield Buffer.from('€'.repeat(10_000));
  }
  expect(await readText(long())).toEqual({
    type: 'text',
    text: '€'.repeat(Math.floor(MAX_TEXT_BYTES / 3)),
    isCut: true,
  });
  expect(sent).toBe(8);
});

test('a file with a NUL is not text', async () => {
  expect(await readText(once(Buffer.from('PK\0\x03')))).toEqual({ type: 'binary' });
});
