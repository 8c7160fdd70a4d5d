import { setTimeout as sleep } from 'node:timers/promises';
import { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import type { Logger } from '#base/telemetry';
import { Refusal } from '#protocol';
import { keys } from './keys.js';
import { Feed } from './log/feed.js';
import { Sweeper } from './queue/sweeper.js';
import { connect } from './redis.js';
import { defineScripts, runScript } from './scripts.js';
import type { QueueName, Store, StoreOptions } from './store.js';

const PING_TIMEOUT_MS = 1500;

/** Returns at once, whether or not Redis is there yet. */
export function openStore(options: StoreOptions): Store {
  const redis = connect(options.redisUrl, options.patient ? 'patient' : 'failFast');
  defineScripts(redis);
  const outage = watchOutages(redis, options.logger);
  const queueConnection = connect(options.redisUrl, 'patient');
  const openQueue = (name: QueueName): Queue =>
    new Queue(name, {
      connection: queueConnection,
      prefix: keys.queues,
      skipVersionCheck: true,
      streams: { events: { maxLen: 10 } },
    }).on('error', () => undefined);
  const queues = {
    jobs: openQueue('jobs'),
    distill: openQueue('distill'),
    webhooks: openQueue('webhooks'),
  };
  const firstConnection = new Promise<boolean>((resolve) =>
    redis.once('ready', () => resolve(true)),
  );

  const store: Store = {
    ...options,
    redis,
    queues,
    feed: new Feed(connect(options.redisUrl, 'subscriber')),
    async call(script, args, ...texts) {
      const reply = await runScript(redis, script, args, texts);
      return { ...reply, acted: sweeper.actOn(reply.due) };
    },
    async checkReady() {
      const answered =
        redis.status === 'ready' &&
        (await Promise.race([
          store.call('ping', { keeps_format: true }),
          sleep(PING_TIMEOUT_MS, false, { ref: false }),
        ]));
      if (!answered)
        throw new Refusal('unavailable', `Redis cannot be reached (${outage() ?? 'no answer'}).`);
    },
    connected: (ms) => Promise.race([firstConnection, sleep(ms, false, { ref: false })]),
    async close() {
      await sweeper.stop();
      store.feed.close();
      queueConnection.disconnect();
      redis.disconnect();
    },
  };
  const sweeper = new Sweeper(store);
  return store;
}

/** Logs each outage once. The returned function gives the cause of the current one. */
function watchOutages(redis: Redis, logger: Logger): () => string | undefined {
  let cause: string | undefined;
  redis.on('error', (error: Error) => {
    if (cause === undefined) logger.warn({ cause: error.message }, 'Redis is away');
    cause = error.message;
  });
  redis.on('ready', () => {
    if (cause !== undefined) logger.info('Redis is back');
    cause = undefined;
  });
  return () => cause;
}
