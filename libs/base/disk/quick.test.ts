import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder, until } from '../../../test/support/basics.js';
import { readOwnFile, replaceFiles } from './index.js';
import { quickly } from './quick.js';

afterAll(cleanUp);

test('after a slow call, files go through the threads for a while, with the same results', async () => {
  const way = quickly(
    (ms) => {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      return 'direct';
    },
    async () => 'pooled',
  );
  expect([await way(30), await way(0)]).toEqual(['direct', 'pooled']);

  const folder = scratchFolder();
  const files = [10, 100_000].map((size) => ({
    path: join(folder, 'new', String(size)),
    content: 'é'.repeat(size),
  }));
  await replaceFiles(files, folder);
  for (const { path, content } of files) {
    expect([readFileSync(path, 'utf8'), String(await readOwnFile(path))]).toEqual([
      content,
      content,
    ]);
  }
  expect(await readOwnFile(join(folder, 'missing'))).toBeUndefined();
  await until(async () => (await way(0)) === 'direct');
});
