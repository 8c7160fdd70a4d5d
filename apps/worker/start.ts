import { hostname } from 'node:os';
import { randomId } from '#agent';
import type { Settings } from '#config';
import { hasRoom } from '#disk';
import { consumeJobs, LEASE_SHARE, type Store, workspacesFolder } from '#jobs';
import { connectProvider, type ProviderOptions } from '#models';
import { runJob, type Services } from '#runtime';
import { openSandbox, type Sandbox } from '#sandbox';
import { observeRuns } from './observe.js';

export interface Worker {
  /** Lets calls in flight finish for `drain_seconds`, and hands the jobs over. */
  close(): Promise<void>;
}

export function openWorkerSandbox(settings: Settings): Promise<Sandbox> {
  const redisSocket = settings.redis_url?.startsWith('/') ? [settings.redis_url] : [];
  return openSandbox({
    ...settings.confinement,
    mode: settings.sandbox,
    workspaces: workspacesFolder(settings.data),
    hidden: [settings.data, ...settings.secretFiles, ...redisSocket],
    lapseMs: settings.lease_seconds * 1000 * LEASE_SHARE,
  });
}

export function startWorker(
  settings: Settings,
  store: Store,
  sandbox: Sandbox,
  model: ProviderOptions,
): Worker {
  const { onEntry, onAttempt } = observeRuns(store.metrics, () => provider.knownDefault());
  const provider = connectProvider({ ...model, onAttempt });
  const services: Services = {
    worker: `${hostname()}-${process.pid}-${randomId(4)}`,
    provider,
    sandbox,
    hasRoom: () => hasRoom(settings.data, settings.min_free_mb),
  };
  const consumer = consumeJobs(store, {
    worker: services.worker,
    concurrency: settings.concurrency,
    lockMs: Math.round(settings.lease_seconds * 1000),
    onEntry,
    runJob: (hold, drain) => runJob(services, { ...hold, signal: hold.claim.stop.signal, drain }),
  });
  store.logger.info({ worker: services.worker, slots: settings.concurrency }, 'worker started');
  return {
    async close() {
      await consumer.stop(settings.drain_seconds * 1000);
      await provider.close();
    },
  };
}
