import { once } from 'node:events';
import { createServer, get } from 'node:http';
import { afterEach, expect, jest, test } from '@jest/globals';
import { cleanUp, gate, listenOnLoopback, onCleanup } from '../../../test/support/basics.js';
import { events } from '../../../test/support/events.js';
import { answerChat } from './routes.js';

afterEach(cleanUp);

/** Serves one job with these events to a client that reads nothing yet. */
async function openChat(log) {
  const errand = { jobs: { create: async () => ({ id: 'job_1' }), events: () => log } };
  const server = createServer();
  onCleanup(() => server.close().closeAllConnections());
  const client = get(`http://127.0.0.1:${await listenOnLoopback(server)}/?prompt=Hi`);
  const [request, response] = await once(server, 'request');
  const setTimeout = jest.spyOn(response, 'setTimeout');
  const answered = answerChat({ errand, session: 's', root: '/' }, request, response);
  const [stream] = await once(client, 'response');
  expect(setTimeout).toHaveBeenCalledWith(30_000, expect.any(Function));
  return { answered, response, stream, timeOut: () => response.socket.emit('timeout') };
}

test('a reader that stalls is dropped, and the job is followed to its end', async () => {
  const { answered, response, timeOut } = await openChat([
    events.replied('x'.repeat(30_000_000)),
    events.completed,
  ]);
  timeOut();
  await answered;
  expect(response.destroyed).toBe(true);
});

test('a reader is kept while the job is quiet', async () => {
  const quiet = gate();
  async function* log() {
    await quiet.opened;
    yield events.completed;
  }
  const { stream, timeOut } = await openChat(log());
  timeOut();
  quiet.open();
  expect((await stream.toArray()).join('')).toContain('Task complete.');
});
