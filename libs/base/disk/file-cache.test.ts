import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, expect, jest, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../../test/support/basics.js';
import { cacheByFile } from './index.js';

afterAll(cleanUp);
afterEach(() => void jest.restoreAllMocks());

function cachedFile() {
  const path = join(scratchFolder(), 'file');
  writeFileSync(path, 'one');
  const load = jest.fn((file: string) => readFileSync(file, 'utf8'));
  return { path, load, read: cacheByFile(load) };
}

test('a settled file is loaded once for each change', () => {
  jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 600_000);
  const { path, load, read } = cachedFile();
  expect([read(path), read(path)]).toEqual(['one', 'one']);
  writeFileSync(path, 'three');
  expect([read(path), read(path)]).toEqual(['three', 'three']);
  expect(load).toHaveBeenCalledTimes(2);
});

test('a young file is loaded every time, since an edit may keep its time stamp', () => {
  jest.spyOn(Date, 'now').mockReturnValue(Date.now());
  const { path, load, read } = cachedFile();
  expect([read(path), read(path)]).toEqual(['one', 'one']);
  expect(load).toHaveBeenCalledTimes(2);
});

test('a path that leads to no file gives nothing', () => {
  const { path, read } = cachedFile();
  expect(read(join(path, 'below'))).toBeUndefined();
  rmSync(path);
  expect(read(path)).toBeUndefined();
});
