import { type Local, openLocal } from '#local';
import type { Defer } from '../../cleanup.js';
import { watchLocalConfig, withSetup } from '../../local/config.js';
import { openLocalSandbox } from '../../local/sandbox.js';
import { openLocalServices, openScratch } from '../../local/services.js';
import type { CsagentOptions } from './options.js';

/** Opens the current directory with the memory folder of `--mem`, and starts all that it needs. */
export async function openDirectory(options: CsagentOptions, defer: Defer): Promise<Local> {
  const { workspace, memory } = options;
  const scratch = await openScratch(defer);
  const config = withSetup(await watchLocalConfig(options.flags, defer), options);
  const sandbox = await openLocalSandbox(config.settings(), scratch);
  defer(() => sandbox.close());
  const services = openLocalServices(config, sandbox);
  defer(services.close);
  const local = await openLocal({ services, workspace, memory, scratch });
  defer(() => local.close());
  return local;
}
