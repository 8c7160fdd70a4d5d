import { once } from 'node:events';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import { isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf, messageOf } from '#base';
import { answerChat, answerConfirm, type ChatHost, ChatRefusal, refuse } from '#facades/csagent';
import type { Local } from '#local';
import { type Defer, withCleanup } from '../../cleanup.js';
import { stopRequested } from '../../signals.js';
import { note, print, warn } from '../../terminal/output.js';
import { openDirectory } from '../csagent/open.js';
import type { CsagentOptions } from '../csagent/options.js';
import { admit, isLoopback } from './admit.js';

/** A script may close its stream at a confirmation, and answer that a moment later. */
const ABANDONED_MS = 3000;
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
    const local = await openDirectory(options, defer);
    const stopped = stopRequested();
    const handler = createHandler(hostDirectory(local, options), apiKey, defer);
    const port = await listen(handler, options, defer);
    // The jobs end before the servers close, so that each client is told.
    defer(() => local.close());
    print(
      `--- CSAgent API (SSE) listening on http://${isIPv6(host) ? `[${host}]` : host}:${port} ---`,
    );
    await stopped;
    return 0;
  });
}

type MakeHost = (response: ServerResponse) => ChatHost;

function hostDirectory(local: Local, options: CsagentOptions): MakeHost {
  const { sandbox, workspace, task, model, dryRun, distill } = options;
  let overtakeLatest = (): void => undefined;
  return (response) => {
    const left = new Promise((resolve) => response.once('close', resolve));
    const abandoned = left.then(() => sleep(ABANDONED_MS, undefined, { ref: false }));
    let overtaken: Promise<void> | undefined;
    return {
      errand: local,
      session: 'local',
      root: sandbox === 'none' ? workspace : '/workspace',
      neverRan: 'The server closed before this request ran.',
      task,
      jobFields: () => ({ model, dry_run: dryRun }),
      onAccepted() {
        overtakeLatest();
        overtaken = new Promise((resolve) => (overtakeLatest = resolve));
      },
      // A confirmation that nobody reads must not hold up the requests behind it.
      async ask() {
        await Promise.all([abandoned, overtaken]);
        return { decision: 'reject', reason: 'The user has left, and has sent a new request.' };
      },
      // As with CSAgent, the summary is in the memory folder when the stream closes.
      afterJob: distill ? () => local.updateSummary(new AbortController().signal) : undefined,
    };
  };
}

function createHandler(makeHost: MakeHost, key: string | undefined, defer: Defer): RequestListener {
  // A request outlives a client that has left, for the sake of its task's files.
  const unfinished = new Set<Promise<unknown>>();
  defer(() => Promise.all(unfinished));
  return (request, response) => {
    const answer = async (): Promise<void> => {
      admit(request.headers, key);
      const route = ROUTES.get((request.url ?? '').replace(/\/?(\?.*)?$/, '').toLowerCase());
      if (!route) throw new ChatRefusal(404, 'Not Found');
      await route(makeHost(response), request, response);
    };
    const report = (error: unknown): void => warn(`A request failed: ${messageOf(error)}`);
    const answering = answer()
      .catch((error: unknown) => refuse(request, response, error, report))
      .finally(() => unfinished.delete(answering));
    unfinished.add(answering);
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
