import { createServer } from 'node:http';
import { afterEach, expect, test } from '@jest/globals';
import { NewerFormatError } from '#protocol';
import { cleanUp, listenOnLoopback, onCleanup } from '../../../test/support/basics.js';
import { refuse } from './refusal.js';

afterEach(cleanUp);

test.each([
  [new NewerFormatError('The log', 2, 1), 503, /Upgrade errand/],
  [Object.assign(new Error('/private/path'), { code: 'ENOSPC' }), 503, /low on disk/],
  [new Error('/private/path'), 500, /log has the cause/],
])('answers %s with %d', async (error, status, text) => {
  const reported = [];
  const server = createServer((request, response) =>
    refuse(request, response, error, (cause) => reported.push(cause)),
  );
  const port = await listenOnLoopback(server);
  onCleanup(() => server.close());
  const response = await fetch(`http://127.0.0.1:${port}`);
  expect(response.status).toBe(status);
  expect(await response.text()).toMatch(text);
  expect(response.headers.has('Retry-After')).toBe(status === 503);
  expect(reported).toEqual(status === 500 ? [error] : []);
});
