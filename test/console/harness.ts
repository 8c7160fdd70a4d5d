import { createServer } from 'node:http';
import { expect } from '@jest/globals';
import { closeServer } from '#base/http';
import { listenOnLoopback, onCleanup, until } from '../support/basics.js';
import type { Stories } from '../support/site.js';

const FAULTY_PAGE = `<!doctype html><html lang="en"><title>Faulty</title>
  <main><h1>Faulty</h1><button></button><img alt="" src="http://localhost:PORT/elsewhere"></main>
  <p style="color: red"></p><script>null.field</script>`;

export const stories: Stories = {
  async 'each kind of fault in a page is noticed'(site) {
    const server = createServer((_, response) => {
      response.setHeader('Content-Security-Policy', "style-src 'self'");
      response.setHeader('Content-Type', 'text/html').end(FAULTY_PAGE.replace('PORT', `${port}`));
    });
    const port = await listenOnLoopback(server);
    onCleanup(() => closeServer(server, 0));

    const visitor = await site.visit('/', { url: `http://127.0.0.1:${port}`, as: null });
    await visitor.audit('faulty');
    await until(() => visitor.faults.some((fault) => fault.startsWith('CSP violation')));
    expect(visitor.faults.join('\n')).toMatch(/another origin: http:\/\/localhost/);
    expect(visitor.faults.join('\n')).toMatch(/Uncaught: TypeError/);
    expect(visitor.faults.join('\n')).toMatch(/button-name/);
    visitor.expectFault(/./);
  },
};
