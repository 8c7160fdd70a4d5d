import type { Server } from 'node:net';
import { codeOf } from '#base';
import { hasRoom } from '#base/disk';
import { listen } from '#base/http';
import { createMetrics, createProbeServer, type Logger } from '#base/telemetry';
import type { ApiKey, LiveConfig, Settings } from '#config';
import { NewerFormatError } from '#protocol';
import { jobOwner, type Sandbox } from '#sandbox';
import { endStoppedJob } from '#service/worker';
import { countJobs, durabilityWarnings, openStore, type Store } from '#store';
import { startWorker } from '#worker';
import type { Defer } from './cleanup.js';
import { startLocalRedis } from './install/redis.js';

/** After this, a process starts without Redis and is not ready until it comes. */
const FIRST_CONNECTION_MS = 1500;

export interface Roles {
  config: LiveConfig;
  api?: { keys: () => ApiKey[] };
  worker?: { sandbox: Sandbox };
}

/** Starts the roles, with a Redis of their own if none is configured. Gives the URL of the API. */
export async function startService(
  settings: Settings,
  roles: Roles,
  logger: Logger,
  defer: Defer,
): Promise<string | undefined> {
  const metrics = createMetrics();
  const [redisUrl, api] = await Promise.all([
    settings.redis_url ?? startLocalRedis(settings.data, logger, defer),
    roles.api && import('#api'),
  ]);
  const open = async (patient: boolean): Promise<Store> => {
    const store = openStore({
      redisUrl,
      dataFolder: settings.data,
      retentionSeconds: settings.retention,
      maxLogMb: settings.max_log_mb,
      patient,
      // One sweeper is enough for a process.
      sweeps: patient || !roles.worker,
      // Only the worker's store ends jobs with a sandbox, since it outlasts an outage of Redis.
      endStoppedJob: (own, job) =>
        endStoppedJob(own, job, patient ? roles.worker?.sandbox : undefined),
      logger,
      metrics,
    });
    defer(() => store.close());
    await store.connected(FIRST_CONNECTION_MS);
    return store;
  };

  const store = await open(!roles.api);
  await checkRedis(store);
  metrics.watchJobs((status) => countJobs(store, status));

  // The ports come first: a process that cannot have them must not have taken jobs.
  let url: string | undefined;
  const closers: (() => Promise<void>)[] = [];
  const workerStore = roles.api && roles.worker ? await open(true) : store;
  defer(() => Promise.all(closers.map((close) => close())));
  if (api && roles.api) {
    const options = {
      store,
      config: roles.config,
      keys: roles.api.keys,
      fileOwner: jobOwner(settings.sandbox),
      hasRoom: () => hasRoom(settings.data, settings.min_free_mb),
    };
    const started = await listening(
      'ERRAND_PORT',
      api.startApi(options, settings.host, settings.port),
    );
    closers.push(() => started.close());
    url = urlOf(started.server);
    logger.info({ url }, 'API listening');
  }
  if (settings.metrics_port !== undefined) {
    const probes = { metrics, checkReady: () => store.checkReady() };
    const bound = await listening(
      'ERRAND_METRICS_PORT',
      listen(createProbeServer(probes), settings.host, settings.metrics_port),
    );
    logger.info({ url: bound.url }, 'metrics listening');
  }
  if (roles.worker) {
    const worker = startWorker(settings, roles.config, workerStore, roles.worker.sandbox);
    closers.push(() => worker.close());
  }
  return url;
}

/** Refuses data of a newer format, and warns of settings that break a promise once Redis is there. */
async function checkRedis(store: Store): Promise<void> {
  const warn = async (): Promise<void> => {
    for (const warning of await durabilityWarnings(store)) store.logger.warn(warning);
  };
  try {
    await store.checkReady();
    await warn();
  } catch (error) {
    if (error instanceof NewerFormatError) throw error;
    store.redis.once('ready', () => void warn());
  }
}

async function listening<T>(variable: string, started: Promise<T>): Promise<T> {
  try {
    return await started;
  } catch (error) {
    if (!(error instanceof Error) || codeOf(error) === undefined) throw error;
    throw new Error(`${error.message}. Choose another ${variable} or ERRAND_HOST.`, {
      cause: error,
    });
  }
}

function urlOf(server: Server): string {
  const address = server.address();
  if (typeof address !== 'object' || !address) throw new Error('The server has no port.');
  const host = ['0.0.0.0', '::'].includes(address.address) ? '127.0.0.1' : address.address;
  return `http://${host.includes(':') ? `[${host}]` : host}:${address.port}`;
}
