import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { listenOnLoopback, onCleanup } from './basics.js';

export interface Site {
  port: number;
  /** As an entry of a network list. */
  host: string;
  url: string;
  requests: SeenRequest[];
}

export interface SeenRequest extends Pick<IncomingMessage, 'method' | 'url' | 'headers'> {
  body: string;
}

/** A web server on loopback that records what it is asked. */
export async function startSite(
  answer: (request: SeenRequest, response: ServerResponse) => unknown = (_, response) =>
    response.end('hello'),
): Promise<Site> {
  const requests: SeenRequest[] = [];
  const server = createServer((request, response) => {
    const { method, url, headers } = request;
    void text(request).then((body) => {
      requests.push({ method, url, headers, body });
      return answer({ method, url, headers, body }, response);
    });
  });
  const port = await listenOnLoopback(server);
  onCleanup(() => server.close().closeAllConnections());
  return { port, host: `127.0.0.1:${port}`, url: `http://127.0.0.1:${port}`, requests };
}

/** A resolver that never leaves this machine. */
export function everyNameIsLoopback(): Promise<string[]> {
  return Promise.resolve(['127.0.0.1']);
}
