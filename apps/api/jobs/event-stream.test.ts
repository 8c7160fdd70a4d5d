import { createServer } from 'node:http';
import { afterAll, expect, jest, test } from '@jest/globals';
import { cleanUp, gate, listenOnLoopback, onCleanup } from '../../../test/support/basics.js';
import { streamEvents } from './event-stream.js';

afterAll(cleanUp);

test('a quiet stream gets a comment every ten seconds, so that proxies keep it open', async () => {
  jest.useFakeTimers({
    doNotFake: [
      'nextTick',
      'setImmediate',
      'setTimeout',
      'clearTimeout',
      'queueMicrotask',
      'performance',
      'hrtime',
      'Date',
    ],
  });
  onCleanup(() => jest.useRealTimers());
  const quiet = gate();
  async function* events() {
    await quiet.opened;
    yield [{ id: 1, type: 'job.queued', json: '{}' }];
  }
  const server = createServer(
    (_, response) => void streamEvents(response, events(), new AbortController().signal),
  );
  onCleanup(() => server.close().closeAllConnections());
  const response = await fetch(`http://127.0.0.1:${await listenOnLoopback(server)}`);

  jest.advanceTimersByTime(25_000);
  quiet.open();
  expect(await response.text()).toBe(':\n\n:\n\nid: 1\nevent: job.queued\ndata: {}\n\n');
});
