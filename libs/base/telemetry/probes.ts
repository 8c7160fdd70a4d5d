import { createServer, type Server, type ServerResponse } from 'node:http';
import { errorMessage } from '#base';
import { sendJson } from '../http/index.js';
import type { Metrics } from './metrics.js';

interface Probes {
  metrics: Metrics;
  /** Rejects with the reason when the process should get no work. */
  checkReady: () => Promise<void>;
}

/** A server for this process's `/metrics`, `/healthz` and `/readyz`, which need no key. */
export function createProbeServer(probes: Probes): Server {
  return createServer((request, response) => {
    const [path = ''] = (request.url ?? '').split('?');
    answer(path, response, probes).catch((error: unknown) => {
      sendJson(response, 503, { error: { code: 'unavailable', message: errorMessage(error) } });
    });
  });
}

async function answer(path: string, response: ServerResponse, probes: Probes): Promise<void> {
  const { registry } = probes.metrics;
  if (path === '/metrics') {
    const body = await registry.metrics();
    response.writeHead(200, { 'Content-Type': registry.contentType }).end(body);
  } else if (path === '/healthz' || path === '/readyz') {
    if (path === '/readyz') await probes.checkReady();
    sendJson(response, 200, { status: 'ok' });
  } else sendJson(response, 404, { error: { code: 'not_found', message: 'No such route.' } });
}
