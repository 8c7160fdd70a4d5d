import { createServer, request as forward } from 'node:http';
import { listenOnLoopback, onCleanup } from './basics.js';

const PREFIX = '/tools/errand';

export interface SubPathProxy {
  url: string;
  /** While it is down, it cuts every connection. */
  setDown(isDown: boolean): void;
  /** The paths of the event streams that are open. */
  streams: string[];
}

/** Serves errand under a path, as a company's proxy would. Any other path is a 500. */
export async function startSubPathProxy(target: string): Promise<SubPathProxy> {
  const streams: string[] = [];
  let isDown = false;
  const server = createServer((request, response) => {
    const { method, headers, url = '' } = request;
    if (isDown) return void response.destroy();
    if (!url.startsWith(`${PREFIX}/`)) return void response.writeHead(500).end();
    const path = url.slice(PREFIX.length);
    const upstream = forward(target + path, { method, headers }, (answer) => {
      response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders();
      answer.on('error', () => response.destroy()).pipe(response);
    });
    upstream.on('error', () => response.destroy());
    response.on('close', () => upstream.destroy());
    if (path.includes('/events')) {
      streams.push(path);
      response.on('close', () => streams.splice(streams.indexOf(path), 1));
    }
    request.pipe(upstream);
  });
  const port = await listenOnLoopback(server);
  onCleanup(() => server.close().closeAllConnections());
  return {
    url: `http://127.0.0.1:${port}${PREFIX}`,
    streams,
    setDown(down) {
      isDown = down;
      if (down) server.closeAllConnections();
    },
  };
}
