import { createServer, type RequestListener, type ServerResponse } from 'node:http';
import { isIPv6 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode, errorMessage } from '#base';
import { closeServer, listen } from '#base/http';
import { answerChat, answerConfirm, type ChatHost, ChatRefusal, refuse } from '#facades/csagent';
import type { Local } from '#local';
import { onCleanup, stopRequested } from '../../lifecycle.js';
import { localSandboxMode } from '../../local/config.js';
import { fail, print, warn } from '../../terminal/output.js';
import { openDirectory } from '../csagent/directory.js';
import type { CsagentOptions } from '../csagent/options.js';
import { admit, isLoopback } from './admit.js';

/** A script may close its stream at a confirmation, and answer that a moment later. */
const ABANDONED_MS = 3000;

const ROUTES = new Map([
  ['/api/chat', answerChat],
  ['/api/confirm', answerConfirm],
]);

/** `errand --api`: serves until it is told to stop. */
export async function serveChat(options: CsagentOptions): Promise<void> {
  const { settings } = options;
  const host = settings.given.has('host') ? settings.host : 'localhost';
  const key = (options.apiKey ?? settings.variable('CSAGENT_API_KEY')) || undefined;
  if (key === undefined && !isLoopback(host)) {
    const risk = `--host ${host} makes the agent reachable from the network`;
    return fail(2, `Error: ${risk}. Set --api-key or CSAGENT_API_KEY.`);
  }
  const local = await openDirectory(options);
  const stopped = stopRequested();
  const port = await serve(createHandler(hostDirectory(local, options), key), host, settings.port);
  // The jobs end before the servers close, so that each client is told.
  onCleanup(() => local.close());
  const name = isIPv6(host) ? `[${host}]` : host;
  print(`--- CSAgent API (SSE) listening on http://${name}:${port} ---`);
  await stopped;
}

type MakeHost = (response: ServerResponse) => ChatHost;

function hostDirectory(local: Local, options: CsagentOptions): MakeHost {
  const { settings, task, jobFields, distill } = options;
  let overtakeLatest = (): void => undefined;
  return (response) => {
    const left = new Promise((resolve) => response.once('close', resolve));
    const abandoned = left.then(() => sleep(ABANDONED_MS, undefined, { ref: false }));
    let overtaken: Promise<void> | undefined;
    return {
      errand: local,
      session: 'local',
      root: localSandboxMode(settings) === 'none' ? process.cwd() : '/workspace',
      neverRan: 'The server closed before this request ran.',
      task,
      jobFields: () => jobFields,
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

function createHandler(makeHost: MakeHost, key: string | undefined): RequestListener {
  // A request outlives a client that has left, for the sake of its task's files.
  const unfinished = new Set<Promise<unknown>>();
  onCleanup(() => Promise.all(unfinished));
  return (request, response) => {
    const answer = async (): Promise<void> => {
      admit(request.headers, key);
      const route = ROUTES.get((request.url ?? '').replace(/\/?(\?.*)?$/, '').toLowerCase());
      if (!route) throw new ChatRefusal(404, 'Not Found');
      await route(makeHost(response), request, response);
    };
    const report = (error: unknown): void => warn(`A request failed: ${errorMessage(error)}`);
    const answering = answer()
      .catch((error: unknown) => refuse(request, response, error, report))
      .finally(() => unfinished.delete(answering));
    unfinished.add(answering);
  };
}

/** Gives the port. `localhost` is both loopback addresses, since clients differ in which they try. */
async function serve(handler: RequestListener, host: string, port: number): Promise<number> {
  async function bind(address: string, wanted: number): Promise<number> {
    const server = createServer(handler);
    const bound = await listen(server, address, wanted);
    onCleanup(() => closeServer(server));
    return bound.port;
  }
  try {
    if (host.toLowerCase() !== 'localhost') return await bind(host.replace(/^\[|\]$/g, ''), port);
    const bound = await bind('127.0.0.1', port);
    return await bind('::1', bound).catch((error: unknown) => {
      // Any other failure means that the machine has no IPv6.
      if (errorCode(error) === 'EADDRINUSE') throw error;
      return bound;
    });
  } catch (error) {
    throw new Error(`${errorMessage(error)}. Choose another --port or --host.`, { cause: error });
  }
}
