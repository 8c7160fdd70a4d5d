import { createServer, type Server, type ServerResponse } from 'node:http';
import { messageOf } from '#base';
import { listen, sendJson } from '../http/index.js';
import type { Metrics } from './metrics.js';

export interface Probes {
  metrics: Metrics;
  /** Rejects with the reason when the process should get no work. */
  checkReady: () => Promise<void>;
}

/** A server for this process's `/metrics`, `/healthz` and `/readyz`, which need no key. */
export function createProbeServer(probes: Probes): Server {
  return createServer((request, response) => {
    answer(request.url?.split('?')[0], response, probes).catch((error: unknown) => {
      sendJson(response, 503, { error: { code: 'unavailable', message: messageOf(error) } });
    });
  });
}

export async function serveProbes(host: string, port: number, probes: Probes): Promise<Server> {
  const server = createProbeServer(probes);
  await listen(server, host, port);
  return server;
}

async function answer(
  path: string | undefined,
  response: ServerResponse,
  probes: Probes,
): Promise<void> {
  const { registry } = probes.metrics;
  if (path === '/metrics') {
    const body = await registry.metrics();
    response.writeHead(200, { 'Content-Type': registry.contentType }).end(body);
  } else if (path === '/healthz' || path === '/readyz') {
    if (path === '/readyz') await probes.checkReady();
    sendJson(response, 200, { status: 'ok' });
  } else sendJson(response, 404, { error: { code: 'not_found', message: 'No such route.' } });
}
