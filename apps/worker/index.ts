import { hostname } from 'node:os';
import { randomId } from '#base';
import type { LiveConfig, Settings } from '#config';
import { weighConversation } from '#memory';
import { Limits } from '#protocol';
import {
  configuredModels,
  distill,
  openServices,
  transcribeRecording,
  writeLivePatch,
} from '#runtime';
import { openSandbox, readFreeMemory, type Sandbox, sandboxForKey } from '#sandbox';
import type { Keyring } from '#service';
import { observeRuns, reportIncidents, takeTurn, webhookSender } from '#service/worker';
import {
  consumeDistillations,
  consumeJobs,
  consumeLivePatches,
  consumeTranscriptions,
  consumeWebhooks,
  LEASE_SHARE,
  recordUsage,
  shareHealth,
  type Store,
  workspacesFolder,
} from '#store';
import { type Disk, guardSession } from '#workspace';
import { startChannels } from './channels/index.js';

export { loadConnector } from './channels/index.js';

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
  config: LiveConfig,
  { store, disk, keyring }: { store: Store; disk: Disk; keyring: Keyring },
  sandbox: Sandbox,
): Worker {
  const isKnownModel = (name: string): boolean =>
    name === services.models().knownDefault() || configuredModels(config.settings()).includes(name);
  const { onEntry, onAttempt, onUsage } = observeRuns(store.metrics, isKnownModel);
  // rate() misses the cost that creates a series.
  const startCosts = (): void =>
    keyring.all().forEach(({ name }) => store.metrics.addCost(name, 0));
  keyring.onChange(startCosts);
  startCosts();

  const lockMs = Math.round(settings.lease_seconds * 1000);
  const services = openServices({
    worker: `${hostname()}-${process.pid}-${randomId(4)}`,
    config,
    logger: store.logger,
    onAttempt,
    sandbox,
  });
  reportIncidents(sandbox, store);
  const openGate = shareHealth(store);
  const stopJobs = consumeJobs(store, {
    worker: services.worker,
    concurrency: settings.concurrency,
    lockMs,
    totalBytes: readFreeMemory().totalBytes,
    weighHistory: weighConversation,
    onEntry,
    takeTurn: (job, drain) => takeTurn(store, { ...services, disk, openGate }, job, drain),
  });
  const stopDistilling = consumeDistillations(store, lockMs, (request) =>
    distill(services, {
      ...request,
      gate: openGate({ key: request.key, waitSeconds: Limits.parse({}).model_wait_seconds }),
      onUsage(model, usage) {
        onUsage(request.key, model, usage);
        recordUsage(store, request, model, usage).catch((error: unknown) =>
          store.logger.warn({ err: error }, "a distillation's cost was not counted"),
        );
      },
    }),
  );
  const stopWebhooks = consumeWebhooks(store, lockMs, webhookSender(config, keyring));
  const stopLivePatches = consumeLivePatches(store, lockMs, ({ key, ...request }) => {
    const guard = guardSession(disk, key, request.folders.root);
    return writeLivePatch({ sandbox: sandboxForKey(sandbox, key), disk: guard }, request);
  });
  const stopTranscribing = consumeTranscriptions(store, lockMs, ({ key, ...request }) => {
    const guard = guardSession(disk, key, request.folders.root);
    return transcribeRecording(
      { config, sandbox: sandboxForKey(sandbox, key), disk: guard },
      request,
    );
  });
  const stopChannels = startChannels({
    store,
    config,
    keyring,
    disk,
    fileOwner: sandbox.owner,
    worker: services.worker,
    leaseMs: lockMs,
  });
  store.logger.info({ worker: services.worker, slots: settings.concurrency }, 'worker started');
  return {
    async close() {
      const drainMs = settings.drain_seconds * 1000;
      await Promise.all([
        stopJobs(drainMs),
        stopDistilling(),
        stopWebhooks(),
        stopLivePatches(),
        stopTranscribing(),
        stopChannels(),
      ]);
      await services.close();
    },
  };
}
