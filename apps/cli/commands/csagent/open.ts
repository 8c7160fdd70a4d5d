import type { Defer } from '../../cleanup.js';
import { openLocalConfig } from '../../standalone/config.js';
import { type Conversation, openConversation } from '../../standalone/conversation.js';
import { openScratch } from '../../standalone/instance.js';
import { openLocalSandbox } from '../../standalone/sandbox.js';
import { openLocalServices } from '../../standalone/services.js';
import type { CsagentOptions } from './options.js';

/** The conversation of `--mem` in the current directory, with all that it needs started. */
export async function openCsagent(options: CsagentOptions, defer: Defer): Promise<Conversation> {
  const { workspace, memory } = options;
  const scratch = await openScratch(defer);
  const config = await openLocalConfig(options, defer);
  const sandbox = await openLocalSandbox(config.settings(), scratch);
  defer(() => sandbox.close());
  const services = openLocalServices(config, sandbox);
  defer(services.close);
  return openConversation(services, { workspace, memory, scratch });
}
