import { removeTree } from '#base/disk';
import type { LiveConfig } from '#config';
import { INSTANCE, makeScratch } from '#local';
import { openServices, type Services } from '#runtime';
import type { Sandbox } from '#sandbox';
import type { Defer } from '../cleanup.js';
import { warn } from '../terminal/output.js';

/** A folder for this process alone, outside the user's directory. */
export async function openScratch(defer: Defer): Promise<string> {
  const scratch = await makeScratch();
  defer(() => removeTree(scratch));
  return scratch;
}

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
