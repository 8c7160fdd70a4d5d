import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, describe, expect, test } from '@jest/globals';
import { listen } from '#base/http';
import { cleanUp, listenOnLoopback, onCleanup } from '../../../test/support/basics.js';
import { everyNameIsLoopback, startSite } from '../../../test/support/web.js';
import { guardedFetch, HostRefusedError } from '../index.js';
import { createProxy } from './proxy.js';

afterAll(cleanUp);

const { signal } = new AbortController();
const redirecting = (status, location) =>
  startSite((_, response) => response.writeHead(status, { location }).end());

describe('guardedFetch', () => {
  test('connects to the address that it judged, and looks up listed names only', async () => {
    const site = await startSite();
    const asked = [];
    const resolve = (name) => (asked.push(name), everyNameIsLoopback());
    const network = { allow: ['a.test', site.host], resolve };
    const response = await guardedFetch(network, `http://u:p%40@a.test:${site.port}`, { signal });
    await expect(guardedFetch(network, `http://b.test:${site.port}`, { signal })).rejects.toThrow(
      HostRefusedError,
    );
    expect([await response.text(), asked]).toEqual(['hello', ['a.test']]);
    expect(site.requests[0].headers.authorization).toBe(`Basic ${btoa('u:p@')}`);
  });

  test('judges each redirect, and ends a circle of them', async () => {
    const inner = await startSite();
    for (const [location, problem] of [
      [inner.url, 'listed exactly'],
      ['data:,x', 'only http'],
      ['/again', 'more than 10'],
    ]) {
      const outer = await redirecting(302, location);
      await expect(
        guardedFetch({ allow: ['*', outer.host] }, outer.url, { signal }),
      ).rejects.toThrow(problem);
    }
    expect(inner.requests).toEqual([]);
  });

  test.each([
    [302, 'GET', ''],
    [307, 'POST', 'b'],
  ])('after a %d, another origin gets a %s and no credentials', async (status, method, body) => {
    const inner = await startSite();
    const outer = await redirecting(status, inner.url);
    const headers = {
      Authorization: 'secret',
      Cookie: 'secret',
      'X-Api-Key': 'secret',
      Accept: 'a/b',
    };
    const request = { method: 'POST', body: 'b', headers, signal };
    await (await guardedFetch({ allow: [inner.host, outer.host] }, outer.url, request)).text();
    expect(outer.requests[0].headers['x-api-key']).toBe('secret');
    expect(inner.requests).toMatchObject([{ method, body, headers: { accept: 'a/b' } }]);
    expect(JSON.stringify(inner.requests)).not.toContain('secret');
  });

  test('does not wait for a look-up once it is cancelled', async () => {
    const network = { allow: ['*'], resolve: () => new Promise(() => {}) };
    await expect(
      guardedFetch(network, 'http://a.test', { signal: AbortSignal.timeout(10) }),
    ).rejects.toMatchObject({ name: 'TimeoutError' });
  });
});

describe('the proxy', () => {
  async function proxyTo(onConnection) {
    const server = createServer({ allowHalfOpen: true }, onConnection);
    const host = `127.0.0.1:${await listenOnLoopback(server)}`;
    const proxy = createProxy({ allow: [host] });
    const { port } = await listen(proxy.server);
    onCleanup(() => server.close());
    const send = (line, rest = '') => {
      const socket = connect(port, '127.0.0.1');
      socket.write(`${line} HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n${rest}`);
      return socket;
    };
    return { host, proxy, send, server };
  }

  test('a tunnel carries early bytes, and an answer after the client has finished', async () => {
    const { host, proxy, send } = await proxyTo((socket) =>
      socket.resume().on('end', () => socket.end(`${socket.bytesRead} bytes`)),
    );
    expect(await text(send(`CONNECT ${host}`, 'early').end())).toMatch(
      /^HTTP\/1.1 200 .*\r\n\r\n5 bytes$/,
    );
    await proxy.close();
  });

  test('bad requests and bad servers get an answer', async () => {
    const { host, proxy, send } = await proxyTo((socket) =>
      socket.resume().end('HTTP/1.1 099 Odd\r\n\r\n'),
    );
    const lines = [
      'GET /',
      'CONNECT [',
      `GET ftp://${host}/`,
      `GET https://${host}/`,
      `GET http://${host}/`,
    ];
    const answers = await Promise.all(lines.map((line) => text(send(line))));
    expect(answers.map((answer) => answer.split(' ')[1]).join()).toMatch(
      /^403,40[03],403,403,502$/,
    );
    await proxy.close();
  });

  test('closing it cuts its tunnels', async () => {
    const { host, proxy, send, server } = await proxyTo((socket) => socket.resume());
    const client = send(`CONNECT ${host}`);
    const [[upstream]] = await Promise.all([once(server, 'connection'), once(client, 'data')]);
    await Promise.all([proxy.close(), once(upstream, 'end'), once(client, 'close')]);
    expect(upstream.destroy().readableEnded).toBe(true);
  });
});
