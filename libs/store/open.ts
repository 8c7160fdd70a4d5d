import { Queue } from 'bullmq';
import type { Redis } from 'ioredis';
import type { Logger } from '#base/telemetry';
import { Refusal } from '#protocol';
import { keys } from './keys.js';
import { Feed } from './log/feed.js';
import { Sweeper } from './queue/tasks.js';
import { connect, waitAtMost } from './redis.js';
import { defineScripts, runScript } from './scripts.js';
import type { QueueName, Store, StoreOptions } from './store.js';

const PING_TIMEOUT_MS = 1500;

/** Returns at once, whether or not Redis is there yet. */
export function openStore(options: StoreOptions): Store {
  const redis = connect(options.redisUrl, options.patient ? 'patient' : 'failFast');
  defineScripts(redis);
  const outage = watchOutages(redis, options.logger);
  const queueConnection = connect(options.redisUrl, 'patient');
  const queue = (name: QueueName): Queue =>
    new Queue(name, {
      connection: queueConnection,
      prefix: keys.queues,
      skipVersionCheck: true,
      defaultJobOptions: { removeOnComplete: true, removeOnFail: true, stackTraceLimit: 0 },
      streams: { events: { maxLen: 10 } },
    }).on('error', () => undefined);
  const firstConnection = new Promise((resolve) => redis.once('ready', resolve));

  const store: Store = {
    ...options,
    redis,
    queues: { jobs: queue('jobs'), distill: queue('distill'), webhooks: queue('webhooks') },
    feed: new Feed(connect(options.redisUrl, 'subscriber')),
    async call(script, args, ...texts) {
      const { reply, due } = await runScript(redis, script, args, texts);
      return { ...reply, acted: sweeper.actOn(due) };
    },
    async checkReady() {
      const ping = redis.status === 'ready' && store.call('ping', { keeps_format: true });
      if (!(await waitAtMost(PING_TIMEOUT_MS, ping)))
        throw new Refusal('unavailable', `Redis cannot be reached (${outage() ?? 'no answer'}).`);
    },
    connected: (ms) => waitAtMost(ms, firstConnection),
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
