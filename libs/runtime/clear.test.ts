import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { finishClearings } from './clear.js';

afterAll(cleanUp);

test('each clearing erases once, whether its callers come together, late or never', async () => {
  const root = scratchFolder();
  const folders = { root, memory: join(root, 'memory'), staging: join(root, 'staging') };
  function remember(name) {
    mkdirSync(folders.memory, { recursive: true });
    writeFileSync(join(folders.memory, name), '');
  }
  const remembered = () =>
    readdirSync(root, { recursive: true, encoding: 'utf8' })
      .map((path) => basename(path))
      .filter((name) => name.endsWith('.json'));

  remember('old.json');
  await Promise.all([0, 1, 2].map(() => finishClearings(folders, ['1', '2'])));
  expect(remembered()).toEqual([]);

  remember('new.json');
  await finishClearings(folders, ['1']);
  await finishClearings(folders, ['1', '2']);
  expect(remembered()).toEqual(['new.json']);

  await finishClearings(folders, ['1', '2', '3']);
  expect(remembered()).toEqual([]);
});
