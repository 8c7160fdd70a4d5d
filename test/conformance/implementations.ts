import { createLogger, createMetrics } from '#base/telemetry';
import { Client } from '#client';
import { loadSettings, watchConfig } from '#config';
import type { Errand } from '#protocol';
import { jobOwner } from '#sandbox';
import { Keyring, openDisk, Service } from '#service';
import { openStore } from '#store';
import { onCleanup } from '../support/basics.js';
import { openTestLocal } from '../support/local.js';
import { SECRET, type Stack } from '../support/stack.js';

interface Implementation {
  name: string;
  /** Opens it on a stack whose service is running at `url`. */
  open: (stack: Stack, url: string) => Promise<Errand>;
}

/** A service in this process, which shares the stack's Redis, data folder and worker. */
async function openService(stack: Stack): Promise<Errand> {
  const env = { ERRAND_API_KEYS: `admin:${SECRET}`, ERRAND_MODEL_URL: stack.model.url };
  const sources = { flags: {}, env, cwd: stack.folder };
  const settings = loadSettings(sources);
  const logger = await createLogger('warn');
  const store = openStore({
    redisUrl: stack.redisUrl,
    dataFolder: settings.data,
    retentionSeconds: settings.retention,
    maxLogMb: settings.max_log_mb,
    patient: true,
    sweeps: false,
    logger,
    metrics: createMetrics(logger),
  });
  onCleanup(() => store.close());
  const keyring = new Keyring(store, () => settings.keys);
  onCleanup(() => keyring.close());
  const disk = openDisk(store, 0, keyring);
  onCleanup(() => disk.close());
  const service = new Service({
    store,
    config: watchConfig(sources, settings, (message) => logger.warn(message)),
    keyring,
    disk,
    fileOwner: jobOwner(settings.sandbox),
  });
  const key = await service.keyring.findBySecret(SECRET);
  if (!key) throw new Error('The service does not know its own key.');
  return service.as(key);
}

export const SERVICE: Implementation = { name: 'the service', open: openService };

export const CLIENT: Implementation = {
  name: 'the client',
  open: async (_, url) => new Client({ url, key: SECRET }),
};

export const LOCAL: Implementation = {
  name: 'a local folder',
  open: async (stack) => (await openTestLocal(stack.model.url, stack.folder)).local,
};
