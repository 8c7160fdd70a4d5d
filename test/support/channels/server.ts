import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { listenOnLoopback, onCleanup } from '../basics.js';

/** Serves `handle` on loopback. What it throws is a fault of the client, and goes into `faults`. */
export async function serveMock(
  faults: string[],
  handle: (request: Request) => Promise<Response>,
): Promise<string> {
  const server = createServer((incoming, outgoing) => {
    const gone = new AbortController();
    outgoing.once('close', () => gone.abort());
    async function answer(): Promise<void> {
      const body = await buffer(incoming);
      const request = new Request(`http://${incoming.headers.host}${incoming.url}`, {
        method: incoming.method,
        headers: Object.entries(incoming.headers).map(([name, value]) => [name, String(value)]),
        body: body.length > 0 ? body : undefined,
        signal: gone.signal,
      });
      const response = await handle(request).catch((error: unknown) => {
        faults.push(`${new URL(request.url).pathname}: ${String(error)}`);
        return new Response('', { status: 400 });
      });
      outgoing.writeHead(response.status, Object.fromEntries(response.headers));
      outgoing.end(Buffer.from(await response.arrayBuffer()));
    }
    answer().catch(() => outgoing.destroy());
  });
  const port = await listenOnLoopback(server);
  onCleanup(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${port}`;
}

export function check(isTrue: unknown, fault: string): asserts isTrue {
  if (!isTrue) throw new Error(fault);
}
