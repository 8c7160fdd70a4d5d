import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '../support/client.js';
import type { Env, Process } from '../support/process.js';
import { type RedisProxy, startRedisProxy } from '../support/proxy.js';
import { type Receiver, startReceiver, WEBHOOK_ENV } from '../support/receiver.js';
import { LocalRedis } from '../support/redis.js';
import { Stack } from '../support/stack.js';

export const KEYS = ['red', 'green', 'blue'];
export const makeSecret = (key: string): string => `secret-of-${key}`;

/** Real processes on one Redis, which they reach through a proxy. */
export interface Cluster {
  stack: Stack;
  redis: LocalRedis;
  proxy: RedisProxy;
  receiver: Receiver;
  /** A restarted API takes the place of the one that was killed. */
  apis: { process: Process; client: Client }[];
  /** Each time that a worker was killed or frozen. */
  losses: { pid: number; at: number }[];
}

export async function startCluster(apis: number, env: Env): Promise<Cluster> {
  const redis = await new LocalRedis().start();
  const proxy = await startRedisProxy(redis.url);
  const stack = await Stack.open({
    redisUrl: proxy.url,
    env: {
      ERRAND_API_KEYS: KEYS.map((key) => `${key}:${makeSecret(key)}`).join(','),
      ...WEBHOOK_ENV,
      ...env,
    },
  });
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), 'tools: ["*", delegate]');
  const started = await Promise.all(Array.from({ length: apis }, () => stack.api()));
  return { stack, redis, proxy, receiver: await startReceiver(), apis: started, losses: [] };
}
