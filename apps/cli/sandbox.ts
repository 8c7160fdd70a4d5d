import type { Logger } from '#base/telemetry';
import type { Settings } from '#config';
import type { Sandbox } from '#sandbox';
import { openWorkerSandbox } from '#worker';
import type { Defer } from './cleanup.js';
import { note } from './terminal/output.js';

export const NO_SANDBOX =
  "NO SANDBOX (ERRAND_SANDBOX=none): the model's commands run with all of this user's rights, and can reach the network, the keys and every session.";

export async function startSandbox(
  settings: Settings,
  logger: Logger,
  defer: Defer,
): Promise<Sandbox> {
  const sandbox = await openWorkerSandbox(settings);
  defer(() => sandbox.close());
  if (!sandbox.confined) {
    // No log level may hide this.
    if (logger.isLevelEnabled('warn')) logger.warn(NO_SANDBOX);
    else note(NO_SANDBOX);
  }
  return sandbox;
}
