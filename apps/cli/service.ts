import type { Api } from '#api';
import { errorCode, errorMessage } from '#base';
import { listen } from '#base/http';
import { createMetrics, createProbeServer, type Logger, type Metrics } from '#base/telemetry';
import type { ApiKey, LiveConfig, Settings } from '#config';
import { NewerFormatError } from '#protocol';
import { jobOwner, type Sandbox } from '#sandbox';
import { Keyring, openDisk, startTicking } from '#service';
import { endStoppedJob } from '#service/worker';
import { countJobs, durabilityWarnings, openStore, type Store } from '#store';
import { openWorkerSandbox, startWorker } from '#worker';
import type { Disk } from '#workspace';
import { startLocalRedis } from './install/redis.js';
import { closeOnCleanup, onCleanup } from './lifecycle.js';
import { note } from './terminal/output.js';
import { startTracing } from './tracing.js';

/** After this, a process starts without Redis and is not ready until it comes. */
const FIRST_CONNECTION_MS = 1500;
const CONFIG_LOOK_MS = 1000;

export const NO_SANDBOX =
  "NO SANDBOX (ERRAND_SANDBOX=none): the model's commands run with all of this user's rights, and can reach the network, the keys and every session.";

interface Roles {
  config: LiveConfig;
  /** With keys, the process serves the API. */
  keys?: () => ApiKey[];
  /** With a sandbox, the process is a worker. */
  sandbox?: Sandbox;
}

export async function startSandbox(settings: Settings, logger: Logger): Promise<Sandbox> {
  const sandbox = closeOnCleanup(await openWorkerSandbox(settings));
  if (!sandbox.confined) {
    // No log level may hide this.
    if (logger.isLevelEnabled('warn')) logger.warn(NO_SANDBOX);
    else note(NO_SANDBOX);
  }
  return sandbox;
}

export function openConfiguredStore(
  settings: Settings,
  options: Omit<Parameters<typeof openStore>[0], 'dataFolder' | 'retentionSeconds' | 'maxLogMb'>,
): Store {
  const configured = {
    dataFolder: settings.data,
    retentionSeconds: settings.retention,
    maxLogMb: settings.max_log_mb,
    sentinelPassword: settings.sentinel_password,
    replicas: settings.redis_replicas,
  };
  return closeOnCleanup(openStore({ ...configured, ...options }));
}

/** Starts the roles, with a Redis of their own if none is configured. Gives the API. */
export async function startService(
  settings: Settings,
  { config, keys, sandbox }: Roles,
  logger: Logger,
): Promise<Api | undefined> {
  const { data, host, port, metrics_port: metricsPort } = settings;
  const metrics = createMetrics(logger);
  const tracer = await startTracing(settings, logger);
  const [redisUrl, api] = await Promise.all([
    settings.redis_url ?? startLocalRedis(data, logger),
    keys && import('#api'),
  ]);
  const open = async (
    patient: boolean,
  ): Promise<{ store: Store; disk: Disk; keyring: Keyring }> => {
    const store = openConfiguredStore(settings, {
      redisUrl,
      patient,
      // One sweeper is enough for a process.
      sweeps: patient || !sandbox,
      // Only the worker's store ends jobs with a sandbox, since it outlasts an outage of Redis.
      endStoppedJob: (own, job) =>
        endStoppedJob(own, job, disk, patient && sandbox ? { config, sandbox } : undefined),
      logger,
      metrics,
      tracer,
    });
    const keyring = new Keyring(store, keys ?? (() => config.settings().keys));
    onCleanup(() => keyring.close());
    const disk = openDisk(store, settings.min_free_mb, keyring);
    onCleanup(() => disk.close());
    await store.connected(FIRST_CONNECTION_MS);
    return { store, disk, keyring };
  };

  const { store, disk, keyring } = await open(!api);
  await checkRedis(store);
  watchConfigProblem(config, metrics);
  metrics.watchJobs((status) => countJobs(store, status));
  const forWorker = api && sandbox ? await open(true) : { store, disk, keyring };

  // The ports come first: a process that cannot have them must not have taken jobs.
  let server: Api | undefined;
  const started: { close: () => Promise<void> }[] = [];
  onCleanup(() => Promise.all(started.map((role) => role.close())));
  if (api) {
    const options = {
      store,
      config,
      keyring,
      fileOwner: jobOwner(settings.sandbox),
      disk,
    };
    server = await api.startApi(options, host, port).catch(suggestAnother('ERRAND_PORT'));
    started.push(server, startTicking(options));
    logger.info({ url: server.url }, 'API listening');
  }
  if (metricsPort !== undefined) {
    const probes = createProbeServer({ metrics, checkReady: () => store.checkReady() });
    const at = await listen(probes, host, metricsPort).catch(suggestAnother('ERRAND_METRICS_PORT'));
    logger.info({ url: at.url }, 'metrics listening');
  }
  if (sandbox) started.push(startWorker(settings, config, forWorker, sandbox));
  return server;
}

/** An operator who has removed a key believes that it is gone, so a refused edit has to be loud. */
function watchConfigProblem(config: LiveConfig, { conditions }: Metrics): void {
  const timer = setInterval(() => {
    const problem = config.problem();
    if (problem) conditions.raise('config_broken', { problem });
    else conditions.clear('config_broken');
  }, CONFIG_LOOK_MS);
  onCleanup(() => clearInterval(timer));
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

function suggestAnother(variable: string): (cause: unknown) => never {
  return (cause) => {
    if (errorCode(cause) === undefined) throw cause;
    throw new Error(`${errorMessage(cause)}. Choose another ${variable} or ERRAND_HOST.`, {
      cause,
    });
  };
}
