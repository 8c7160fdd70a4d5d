import type { LiveConfig } from '#config';
import { openServices, type Services } from '#runtime';
import type { Sandbox } from '#sandbox';
import { warn } from './config.js';
import { INSTANCE } from './instance.js';

export function openLocalServices(config: LiveConfig, sandbox: Sandbox): Services {
  return openServices({
    worker: INSTANCE,
    config,
    sandbox,
    logger: { warn, debug: () => undefined },
    // The disk is the user's to fill, and a command may be what frees it.
    hasRoom: () => Promise.resolve(true),
  });
}
