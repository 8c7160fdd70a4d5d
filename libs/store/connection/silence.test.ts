import { once } from 'node:events';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, onCleanup } from '../../../test/support/basics.js';
import { LocalRedis } from '../../../test/support/redis.js';
import { Connections } from './connections.js';
import { cutWhenSilent } from './silence.js';

let server;

beforeAll(async () => {
  server = await new LocalRedis(['--hz', '100']).start();
});
afterAll(cleanUp);

async function connect(silenceMs) {
  const connections = new Connections(server.url);
  const redis = connections.open('failFast');
  onCleanup(() => connections.close());
  await once(redis, 'ready');
  if (silenceMs) {
    const watch = cutWhenSilent(redis, silenceMs);
    onCleanup(() => clearInterval(watch));
  }
  return redis;
}

/** Redis holds this reply back for the time given, as it does while its disk syncs. */
const slowReply = (redis, seconds) => redis.blpop('nothing', seconds);

test.concurrent("a request's command outlasts a slow disk", async () => {
  expect(await slowReply(await connect(), 2)).toBeNull();
});

test.concurrent('a command waits in line for as long as Redis answers those before it', async () => {
  const redis = await connect(1000);
  const line = Array.from({ length: 30 }, () => slowReply(redis, 0.05));
  expect(await Promise.all(line)).toEqual(Array(30).fill(null));
});

test("a pause of errand's own is not taken for Redis's silence", async () => {
  const redis = await connect(500);
  const reply = redis.ping();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
  expect(await reply).toBe('PONG');
});

test('silence fails the command, names the cause, and the connection comes back', async () => {
  const redis = await connect(100);
  const failed = once(redis, 'error');
  const back = new Promise((resolve) => redis.once('ready', resolve));
  await expect(slowReply(redis, 0)).rejects.toThrow(/max retries/);
  expect((await failed)[0].message).toBe('no answer for 0.1 s.');
  await back;
});
