import { once } from 'node:events';
import { afterEach, expect, test } from '@jest/globals';
import { createLogger } from '#base/telemetry';
import { cleanUp, onCleanup, until } from '../../../test/support/basics.js';
import { startRedis } from '../../../test/support/redis.js';
import { openStore } from '../open.js';
import { consumeChores } from './chores.js';

afterEach(cleanUp);

test('a worker that stops aborts its chore, and the next one gets it as the same attempt', async () => {
  const logger = await createLogger('error');
  const store = openStore({ redisUrl: await startRedis(), patient: true, logger });
  onCleanup(() => store.close());
  // The lock outlasts the test, so only a hand-back can free the chore.
  const options = { queue: 'webhooks', concurrency: 1, lockMs: 600_000 };
  const attempts = [];
  const stop = consumeChores(store, options, async (_, signal, attempt) => {
    attempts.push(attempt);
    await once(signal, 'abort');
    signal.throwIfAborted();
  });
  await store.queues.webhooks.add('deliver', {});
  await until(() => attempts.length === 1);
  await stop();

  onCleanup(consumeChores(store, options, async (_, __, attempt) => void attempts.push(attempt)));
  await until(() => attempts.length === 2);
  expect(attempts).toEqual([1, 1]);
});
