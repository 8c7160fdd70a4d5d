import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { isIPv6 } from 'node:net';
import { codeOf, messageOf } from '#base';
import {
  answerChat,
  answerConfirm,
  ChatRefusal,
  type Conversation,
  refuse,
} from '#facades/csagent';
import { type Defer, withCleanup } from '../../cleanup.js';
import { openCsagent } from '../csagent/open.js';
import type { CsagentOptions } from '../csagent/options.js';
import { stopRequested } from '../../signals.js';
import { warn } from '../../standalone/config.js';
import { note, print } from '../../terminal/output.js';
import { admit, isLoopback } from './admit.js';
import { queueTurns } from './turns.js';

const CLOSE_GRACE_MS = 3000;
const CLOSE_POLL_MS = 25;

const ROUTES = new Map([
  ['/api/chat', answerChat],
  ['/api/confirm', answerConfirm],
]);

/** `errand --api`: serves until it is told to stop. Gives the exit code. */
export async function serveChat(options: CsagentOptions): Promise<number> {
  const { host, apiKey } = options;
  if (apiKey === undefined && !isLoopback(host)) {
    note(
      `Error: --host ${host} makes the agent reachable from the network. Set --api-key or CSAGENT_API_KEY.`,
    );
    return 2;
  }
  return withCleanup(async (defer) => {
    const turns = queueTurns(await openCsagent(options, defer), options);
    const stopped = stopRequested();
    const port = await listen(handlerOf(turns, apiKey), options, defer);
    defer(turns.close);
    print(
      `--- CSAgent API (SSE) listening on http://${isIPv6(host) ? `[${host}]` : host}:${port} ---`,
    );
    await stopped;
    return 0;
  });
}

function handlerOf(conversation: Conversation, key: string | undefined): RequestListener {
  return (request, response) => {
    const answer = async (): Promise<void> => {
      admit(request.headers, key);
      const route = ROUTES.get((request.url ?? '').replace(/\/?(\?.*)?$/, '').toLowerCase());
      if (!route) throw new ChatRefusal(404, 'Not Found');
      await route(conversation, request, response);
    };
    answer().catch((error: unknown) =>
      refuse(request, response, error, () => warn(`A request failed: ${messageOf(error)}`)),
    );
  };
}

/** Gives the port. `localhost` is both loopback addresses, since clients differ in which they try. */
async function listen(
  handler: RequestListener,
  { host, port }: CsagentOptions,
  defer: Defer,
): Promise<number> {
  async function bind(address: string, wanted: number): Promise<number> {
    const server = createServer(handler);
    await once(server.listen(wanted, address), 'listening');
    defer(() => close(server));
    const bound = server.address();
    return typeof bound === 'object' && bound ? bound.port : wanted;
  }
  try {
    if (host.toLowerCase() !== 'localhost') return await bind(host.replace(/^\[|\]$/g, ''), port);
    const bound = await bind('127.0.0.1', port);
    return await bind('::1', bound).catch((error: unknown) => {
      // Any other failure means that the machine has no IPv6.
      if (codeOf(error) === 'EADDRINUSE') throw error;
      return bound;
    });
  } catch (error) {
    throw new Error(`${messageOf(error)}. Choose another --port or --host.`, { cause: error });
  }
}

async function close(server: Server): Promise<void> {
  const idle = setInterval(() => server.closeIdleConnections(), CLOSE_POLL_MS);
  const deadline = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
  await once(server.close(), 'close');
  clearInterval(idle);
  clearTimeout(deadline);
}
