import { type Local, openLocal } from '#local';
import type { Services } from '#runtime';
import type { Defer } from '../../cleanup.js';
import { openLocalConfig } from '../../local/config.js';
import { openLocalSandbox } from '../../local/sandbox.js';
import { openLocalServices, openScratch } from '../../local/services.js';
import { type Conversation, openConversation } from '../../standalone/conversation.js';
import type { CsagentOptions } from './options.js';

/** The current directory with the memory folder of `--mem`, and all that it needs started. */
export async function openDirectory(options: CsagentOptions, defer: Defer): Promise<Local> {
  const { workspace, memory } = options;
  const local = await openLocal({ ...(await start(options, defer)), workspace, memory });
  defer(() => local.close());
  return local;
}

export async function openCsagent(options: CsagentOptions, defer: Defer): Promise<Conversation> {
  const { workspace, memory } = options;
  const { services, scratch } = await start(options, defer);
  return openConversation(services, { workspace, memory, scratch });
}

async function start(
  options: CsagentOptions,
  defer: Defer,
): Promise<{ services: Services; scratch: string }> {
  const scratch = await openScratch(defer);
  const config = await openLocalConfig(options, defer);
  const sandbox = await openLocalSandbox(config.settings(), scratch);
  defer(() => sandbox.close());
  const services = openLocalServices(config, sandbox);
  defer(services.close);
  return { services, scratch };
}
