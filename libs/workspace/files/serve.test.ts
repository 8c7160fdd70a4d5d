import { mkdirSync, readdirSync, readlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder, until } from '../../../test/support/basics.js';
import { serveFiles } from './serve.js';

afterAll(cleanUp);

const LARGE = Buffer.alloc(1024 * 1024, 'x');

function openFiles() {
  const staging = scratchFolder();
  const workspace = { root: join(staging, 'root'), staging, owner: undefined };
  mkdirSync(workspace.root);
  const files = serveFiles({ find: async () => workspace, change: (_, write) => write(workspace) });
  return { files, workspace, root: workspace.root };
}

function isOpen(path) {
  return readdirSync('/proc/self/fd').some((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`) === path;
    } catch {
      return false;
    }
  });
}

test.each([
  ['text', 'é', 'é'],
  ['nothing', '', ''],
  ['a blob', new Blob(['a', 'b']), 'ab'],
])('%s is read as it was written', async (_, content, text) => {
  const { files } = openFiles();
  expect(await files.write('s', 'a/f', content)).toMatchObject({ path: 'a/f' });
  expect(String(await files.read('s', 'a/f'))).toBe(text);
});

test('an upload is announced before a command can see it', async () => {
  const { workspace, root } = openFiles();
  const seen = [];
  const announce = async ({ size }) => void seen.push(size, readdirSync(root));
  const files = serveFiles({ change: (_, write) => write(workspace, undefined, announce) });
  await files.write('s', 'f', 'abc');
  expect([...seen, readdirSync(root)]).toEqual([3, [], ['f']]);
});

test('a reader that leaves early closes the file', async () => {
  const { files, root } = openFiles();
  await files.write('s', 'f', LARGE);
  for await (const _ of files.stream('s', 'f')) {
    expect(isOpen(join(root, 'f'))).toBe(true);
    break;
  }
  await until(() => !isOpen(join(root, 'f')));
});

test('a file that shrinks while it is read is a conflict, and no short answer', async () => {
  const { files, root } = openFiles();
  await files.write('s', 'f', LARGE);
  async function read() {
    for await (const _ of files.stream('s', 'f')) truncateSync(join(root, 'f'));
  }
  await expect(read()).rejects.toMatchObject({ code: 'conflict' });
});
