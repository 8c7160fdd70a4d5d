import { existsSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterEach, expect, jest, test } from '@jest/globals';
import {
  cleanUp,
  listenOnLoopback,
  onCleanup,
  scratchFolder,
  until,
} from '../../../test/support/basics.js';
import { download } from './download.js';

afterEach(cleanUp);

test.each([
  ['goes on where it stopped', 'v1', 'bytes=4-', '0123456789'],
  ['starts again if the file has changed', 'v2', undefined, 'abc'],
])('a cut download leaves no file, and %s', async (_, laterVersion, range, expected) => {
  const progress = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  onCleanup(() => progress.mockRestore());
  const file = join(scratchFolder(), 'models/m.gguf');
  const ranges = [];
  const server = createServer(({ headers }, response) => {
    ranges.push(headers['if-range'] === laterVersion ? headers.range : undefined);
    if (ranges.length === 1) {
      response.writeHead(200, { ETag: 'v1', 'Content-Length': 10 }).write('01234');
      void until(() => statSync(`${file}.part`, { throwIfNoEntry: false })?.size === 5).then(() =>
        response.destroy(),
      );
    } else if (ranges[1])
      response.writeHead(206, { ETag: 'v1', 'Content-Length': 6 }).end('456789');
    else response.writeHead(200, { ETag: 'v2', 'Content-Length': 3 }).end('abc');
  });
  onCleanup(() => server.close());
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}/m.gguf`;

  await expect(download(url, file)).rejects.toThrow(/Downloading .* failed/);
  expect(existsSync(file)).toBe(false);
  await download(url, file);
  expect([readFileSync(file, 'utf8'), ranges[1]]).toEqual([expected, range]);
  expect(progress.mock.calls.join('')).toContain('(100%)');
});
