import { isIPv6 } from 'node:net';
import { onCleanup, stopRequested } from '../../lifecycle.js';
import { fail, print } from '../../terminal/output.js';
import { openDirectory } from '../csagent/directory.js';
import type { CsagentOptions } from '../csagent/options.js';
import { admit, isLoopback } from './admit.js';
import { openChatHandler, readApiKey } from './handler.js';
import { listenLocally } from './listen.js';

/** `errand --api`: serves until it is told to stop. */
export async function serveChat(options: CsagentOptions): Promise<void> {
  const { settings } = options;
  const host = settings.given.has('host') ? settings.host : 'localhost';
  const key = readApiKey(options);
  if (key === undefined && !isLoopback(host)) {
    const risk = `--host ${host} makes the agent reachable from the network`;
    return fail(2, `Error: ${risk}. Set --api-key or CSAGENT_API_KEY.`);
  }
  const local = await openDirectory(options);
  const stopped = stopRequested();
  const handler = await openChatHandler(local, options, (headers) => admit(headers, key));
  const port = await listenLocally(handler, host, settings.port);
  // The jobs end before the servers close, so that each client is told.
  onCleanup(() => local.close());
  const name = isIPv6(host) ? `[${host}]` : host;
  print(`--- CSAgent API (SSE) listening on http://${name}:${port} ---`);
  await stopped;
}
