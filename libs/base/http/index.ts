// What every HTTP server of errand needs.
import { once } from 'node:events';
import type { IncomingHttpHeaders, Server, ServerResponse } from 'node:http';
import { stringifyJson } from '#base';

const IDLE_POLL_MS = 25;

/** Starts listening, and gives the port and the URL at which this machine reaches the server. */
export async function listen(
  server: Server,
  host = '127.0.0.1',
  port = 0,
): Promise<{ port: number; url: string }> {
  await once(server.listen(port, host), 'listening');
  const bound = server.address();
  if (typeof bound !== 'object' || !bound) throw new Error('The server has no port.');
  const address = ['0.0.0.0', '::'].includes(bound.address) ? '127.0.0.1' : bound.address;
  const name = address.includes(':') ? `[${address}]` : address;
  return { port: bound.port, url: `http://${name}:${bound.port}` };
}

/** Stops listening at once, lets open requests finish, and cuts those that outlast `graceMs`. */
export async function closeServer(server: Server, graceMs = 3000): Promise<void> {
  // A connection that becomes idle later would otherwise be kept alive.
  const idle = setInterval(() => server.closeIdleConnections(), IDLE_POLL_MS);
  const deadline = setTimeout(() => server.closeAllConnections(), graceMs);
  await once(server.close(), 'close');
  clearInterval(idle);
  clearTimeout(deadline);
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'Content-Type': 'application/json' }).end(stringifyJson(body));
}

/** The origin that a request was sent to. Nothing vouches for a proxy's headers. */
export function publicOrigin(headers: IncomingHttpHeaders): string {
  const forwarded = (name: string): string | undefined =>
    headers[`x-forwarded-${name}`]?.toString().split(',')[0]?.trim();
  return `${forwarded('proto') === 'https' ? 'https' : 'http'}://${forwarded('host') ?? headers.host}`;
}

/** Whether a page of another origin made a browser send this. Another port is another origin. */
export function isFromOtherOrigin(headers: IncomingHttpHeaders, publicUrl?: string): boolean {
  const { origin, 'sec-fetch-site': site } = headers;
  // A browser sends this header only over HTTPS and to localhost.
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  if (origin === undefined) return false;
  return origin !== publicOrigin(headers) && !`${publicUrl}/`.startsWith(`${origin}/`);
}
