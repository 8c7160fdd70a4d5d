import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from '@jest/globals';
import { closeServer, listen, sendJson } from './index.js';

async function serveOneRequest() {
  const server = createServer({ keepAliveTimeout: 600_000 });
  const { url } = await listen(server);
  const answer = fetch(url).then(
    (response) => response.json(),
    () => 'cut',
  );
  const [, response] = await once(server, 'request');
  return { server, answer, response };
}

test('a port that is taken is refused with its code', async () => {
  const server = createServer();
  const { port, url } = await listen(server);
  const second = await listen(createServer(), '127.0.0.1', port).catch((error) => error);
  await closeServer(server);
  expect([url, second.code]).toEqual([`http://127.0.0.1:${port}`, 'EADDRINUSE']);
});

test('closing lets an open request finish, and does not keep its connection alive', async () => {
  const { server, answer, response } = await serveOneRequest();
  const closed = closeServer(server, 600_000);
  expect(server.listening).toBe(false);
  sendJson(response, 200, { done: true });
  await closed;
  expect(await answer).toEqual({ done: true });
});

test('closing cuts a request that outlasts the grace', async () => {
  const { server, answer } = await serveOneRequest();
  await closeServer(server, 0);
  expect(await answer).toBe('cut');
});
