import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../../test/support/basics.js';
import { readOwnFile, replaceFiles } from './index.js';

afterAll(cleanUp);

test.each([10, 100_000])('a file of %i characters is written and read whole', async (size) => {
  const folder = scratchFolder();
  const file = { path: join(folder, 'new', 'file'), content: 'é'.repeat(size) };
  await replaceFiles([file], folder);
  expect(readFileSync(file.path, 'utf8')).toBe(file.content);
  expect(String(await readOwnFile(file.path))).toBe(file.content);
});

test('a missing file reads as nothing', async () => {
  expect(await readOwnFile(join(scratchFolder(), 'missing'))).toBeUndefined();
});

test('a writer without its staging folder leaves the old file', async () => {
  const folder = scratchFolder();
  const path = join(folder, 'file');
  await replaceFiles([{ path, content: 'old' }], folder);
  const late = replaceFiles([{ path, content: 'new' }], join(folder, 'removed'));
  await expect(late).rejects.toMatchObject({ code: 'ENOENT' });
  expect(readFileSync(path, 'utf8')).toBe('old');
});
