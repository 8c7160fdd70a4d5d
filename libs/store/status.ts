import { MB } from '#base/disk';
import { type KeyLimits, Refusal, type ServiceStatus } from '#protocol';
import { readChannels } from './channels.js';
import { Outage } from './connection/outage.js';
import { durabilityWarnings, memoryWarnings } from './connection/server.js';
import { countJobs } from './jobs/queries.js';
import type { Store } from './store.js';

type RedisStatus = Pick<ServiceStatus, 'workers' | 'jobs' | 'channels' | 'redis'> & {
  providersDown: string[] | null;
};

/** What a key is using now, by the name of the limit that it counts against. */
export async function readLoad(store: Store, key: string): Promise<KeyLimits> {
  const { running, queued, requests, tokens, usd, schedules, ticks } = await store.call(
    'read-load',
    { key },
  );
  return {
    max_running: running,
    max_queued: queued,
    requests_per_minute: requests,
    tokens_per_day: Number(tokens),
    usd_per_day: Number(usd),
    max_schedules: schedules,
    ticks_per_hour: ticks,
  };
}

/** An outage of Redis is part of the answer, and no error. */
export async function readRedisStatus(store: Store): Promise<RedisStatus> {
  try {
    await store.checkReady();
    return await askRedis(store);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const warnings = [error instanceof Outage ? error.describe() : error.message];
    const redis = { ready: false, used_mb: null, max_mb: null, warnings };
    return { workers: null, jobs: null, channels: null, providersDown: null, redis };
  }
}

async function askRedis(store: Store): Promise<RedisStatus> {
  const [{ workers, down, channels, used, max }, queued, running, waiting, ...warnings] =
    await Promise.all([
      store.call('read-status', {}),
      countJobs(store, 'queued'),
      countJobs(store, 'running'),
      countJobs(store, 'waiting'),
      durabilityWarnings(store),
      memoryWarnings(store),
    ]);
  const toMb = (bytes: number): number | null => (bytes > 0 ? Math.ceil(bytes / MB) : null);
  return {
    workers: workers
      .map((worker) => ({ name: worker.replace(/^\d+:/, ''), slots: Number.parseInt(worker) }))
      .toSorted((a, b) => a.name.localeCompare(b.name)),
    jobs: { queued, running, waiting },
    channels: await readChannels(store, channels),
    providersDown: down.map((route) => route.replace(/\/.*/, '')),
    redis: { ready: true, used_mb: toMb(used), max_mb: toMb(max), warnings: warnings.flat() },
  };
}
