import { randomBytes } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, until } from './support/basics.js';
import type { Client } from './support/client.js';
import { DONE, HANG, sh } from './support/model.js';
import type { Process } from './support/process.js';
import { SECRET, Stack } from './support/stack.js';

const MODEL_KEY = 'secret-of-the-model';

let stack: Stack;
let server: Process;
let admin: Client;
let ann: Client;
let bob: Client;

beforeAll(async () => {
  stack = await Stack.open();
  ({ client: admin, process: server } = await stack.serve({
    ERRAND_API_KEYS: `admin:${SECRET},ann:secret-of-ann,bob:secret-of-bob`,
    ERRAND_MODEL_KEY: MODEL_KEY,
    ERRAND_LOG_LEVEL: 'debug',
    ERRAND_METRICS_PORT: '0',
  }));
  ann = admin.as('secret-of-ann');
  bob = admin.as('secret-of-bob');
});
afterAll(cleanUp);

const refusal = (status: number, code: string, more = {}) => ({
  status,
  body: { error: { code, ...more } },
});
const invalid = (param: string) =>
  refusal(400, 'invalid_request', { param, message: expect.stringContaining(param) });
const NOT_FOUND = refusal(404, 'not_found');

describe('keys', () => {
  test.each([
    [{}, 401],
    [{ Authorization: 'Bearer wrong' }, 401],
    [{ Authorization: 'Bearer' }, 401],
    [{ Authorization: `Basic ${SECRET}` }, 401],
    [{ 'X-API-Key': 'two words' }, 401],
    [{ Authorization: `bearer  ${SECRET}` }, 200],
    [{ 'X-API-Key': SECRET }, 200],
  ])('%j gives %d', async (headers, status) => {
    expect((await fetch(`${admin.url}/v1/jobs`, { headers })).status).toBe(status);
  });

  test('a secret in the URL counts for nothing', async () => {
    const response = await fetch(`${admin.url}/v1/jobs?access_token=${SECRET}`);
    expect([response.status, response.headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
  });

  test("another key's things do not exist, but for an admin who names the key", async () => {
    const { id } = await ann.run({
      prompt: 'Hello.',
      session: 'anns',
      files: [{ path: 'a', content: 'a' }],
    });
    const session = '/v1/sessions/anns';
    for (const path of [
      `/v1/jobs/${id}`,
      `/v1/jobs/${id}/events`,
      session,
      `${session}/files`,
      `${session}/files/a`,
      `${session}/archive`,
      `/v1/jobs/${id}/diff`,
    ]) {
      expect(await bob.get(path)).toMatchObject(NOT_FOUND);
      expect(await admin.get(path)).toMatchObject(NOT_FOUND);
      expect(await bob.get(`${path}?key=ann`)).toMatchObject(refusal(403, 'forbidden'));
      expect((await admin.get(`${path}?key=ann`)).status).toBe(200);
    }
    expect(await bob.post(`/v1/jobs/${id}/cancel`)).toMatchObject(NOT_FOUND);
    expect(await bob.send('DELETE', session)).toMatchObject(NOT_FOUND);
    expect(await bob.send('DELETE', `${session}/files/a`)).toMatchObject(NOT_FOUND);
    expect(await bob.send('DELETE', `${session}?key=ann`)).toMatchObject(refusal(403, 'forbidden'));
    expect((await bob.get('/v1/jobs')).text).not.toContain(id);
  });

  test("only a manager that names the key changes another key's schedule, or copies its session", async () => {
    const request = { name: 'anns', cron: '0 0 1 1 *', job: { prompt: 'Hello.' } };
    expect((await ann.post('/v1/schedules', request)).status).toBe(201);
    await ann.post('/v1/sessions', { name: 'anns-base' });
    const path = '/v1/schedules/anns';
    expect((await bob.post(`${path}/run`)).status).toBe(404);
    expect(await admin.post(`${path}/run?key=ann`)).toMatchObject({
      status: 202,
      body: { key: 'ann' },
    });
    for (const { method, target, body, status } of [
      { method: 'POST', target: '/v1/sessions', body: { from_session: 'anns-base' }, status: 201 },
      { method: 'GET', target: path, status: 200 },
      { method: 'PATCH', target: path, body: { paused: true }, status: 200 },
      { method: 'DELETE', target: path, status: 204 },
    ]) {
      expect(await bob.send(method, target, body)).toMatchObject(NOT_FOUND);
      expect(await admin.send(method, target, body)).toMatchObject(NOT_FOUND);
      expect((await bob.send(method, `${target}?key=ann`, body)).status).toBe(403);
      expect((await admin.send(method, `${target}?key=ann`, body)).status).toBe(status);
    }
    expect((await bob.post('/v1/schedules?key=ann', request)).status).toBe(403);
    expect((await bob.post(`${path}/run?key=ann`)).status).toBe(403);
    expect((await admin.post('/v1/schedules?key=ann', request)).body).toMatchObject({ key: 'ann' });
    expect((await bob.get('/v1/schedules')).body).toMatchObject({ data: [] });
    expect((await bob.get('/v1/schedules?key=ann')).status).toBe(403);
  });

  test('each key has its own session names and idempotency keys', async () => {
    const post = (client: Client) =>
      client.post(
        '/v1/jobs?wait=80',
        { prompt: 'Hello.', session: 'same' },
        { 'Idempotency-Key': 'same' },
      );
    expect((await post(ann)).body).toMatchObject({ key: 'ann' });
    expect((await post(bob)).body).toMatchObject({ key: 'bob' });
    expect(stack.conversation('same', 'bob').filter(({ role }) => role === 'user')).toHaveLength(1);
  });
});

describe('bad input', () => {
  test.each([
    ['prompt', { prompt: undefined }],
    ['prompt', { prompt: ' \n' }],
    ['promt', { prompt: undefined, promt: 'Hi' }],
    ['session', { session: '../other' }],
    ['limits.steps', { limits: { steps: 0 } }],
    ['limits.step', { limits: { step: 1 } }],
    ['files[0].path', { files: [{ path: '../a', content: '' }] }],
    ['files[0].content', { files: [{ path: 'a', content: '!', encoding: 'base64' }] }],
    ['files[1].path', { files: ['a', 'a/b'].map((path) => ({ path, content: '' })) }],
    ['metadata.n', { metadata: { n: 1 } }],
  ])('names %s in %j', async (param, fields) => {
    expect(await ann.post('/v1/jobs', { prompt: 'Hi', ...fields })).toMatchObject(invalid(param));
  });

  test.each([
    ['limit', '/v1/jobs?limit=0'],
    ['limit', '/v1/jobs?limit=1&limit=2'],
    ['status', '/v1/jobs?status=done'],
    ['wait', '/v1/jobs/job_a?wait=301'],
    ['wait', '/v1/jobs/job_a?wait='],
    ['page', '/v1/sessions?page=2'],
    ['path', '/v1/sessions/a/files/..%2Fmemory'],
  ])('names %s in %s', async (param, path) => {
    expect(await ann.get(path)).toMatchObject(invalid(param));
  });

  test.each([
    ['is not JSON', '{"prompt":'],
    ['must be a JSON object', '[]'],
    ['is not UTF-8', Buffer.from('{"prompt":"é"}', 'latin1')],
    ['is over 64 levels deep', '['.repeat(100_000)],
  ])('says when a body %s', async (why, body) => {
    expect(await ann.post('/v1/jobs', body)).toMatchObject(
      refusal(400, 'invalid_request', { message: expect.stringContaining(why) }),
    );
  });

  test('a path that is unknown or cannot be decoded gets the usual error', async () => {
    expect(await ann.get('/v2/jobs')).toMatchObject(NOT_FOUND);
    expect(await ann.get('/v1/jobs/%00')).toMatchObject(NOT_FOUND);
    expect(await ann.get('/v1/jobs/%E0%A4')).toMatchObject(refusal(400, 'invalid_request'));
  });

  test('a body may be large, or start with a byte order mark, but not pass 32 MB', async () => {
    const content = 'é'.repeat(1_000_000);
    const job = await ann.run({ prompt: 'Hello.', files: [{ path: 'big', content }] });
    expect(await ann.file(job.session, 'big')).toBe(content);
    const prompt = 'long '.repeat(40_000);
    expect(await ann.submit({ prompt })).toMatchObject({ prompt });
    expect((await ann.post('/v1/jobs', '\uFEFF{"prompt":"Hi"}\r\n')).status).toBe(202);
    expect(await ann.post('/v1/jobs', Buffer.alloc(32 * 1024 * 1024 + 1, ' '))).toMatchObject(
      refusal(413, 'too_large'),
    );
  });
});

test('a wait that runs out gives 202, and jobs are listed newest first', async () => {
  const running = await ann.post('/v1/jobs?wait=0.1', {
    prompt: stack.model.play(HANG).prompt,
    session: 'listed',
  });
  expect(running.status).toBe(202);
  const second = await ann.submit({ prompt: 'Second.', session: 'listed' });
  const third = await ann.submit({ prompt: 'Third.', session: 'listed' });
  await ann.cancel(second.id);
  const list = async (query: string) => (await ann.get(`/v1/jobs?session=listed&${query}`)).body;

  expect(await list('limit=2')).toMatchObject({
    data: [{ id: third.id }, { id: second.id }],
    has_more: true,
    last_id: second.id,
  });
  expect(await list(`after=${second.id}`)).toMatchObject({
    data: [{ ended_at: null }],
    has_more: false,
  });
  expect(await list('status=cancelled')).toMatchObject({ data: [{ id: second.id }] });
});

describe('sessions', () => {
  test('are created once, and listed newest first', async () => {
    expect(await admin.post('/v1/sessions', { name: 'one' })).toMatchObject({
      status: 201,
      body: { name: 'one', ttl_seconds: null, active_job: null },
    });
    expect(await admin.post('/v1/sessions', { name: 'one' })).toMatchObject(
      refusal(409, 'conflict'),
    );
    expect((await admin.post('/v1/sessions')).body).toMatchObject({ ttl_seconds: 7 * 86_400 });
    await admin.post('/v1/sessions', { name: 'two', ttl_seconds: 600 });
    expect((await admin.get('/v1/sessions?limit=1')).body).toMatchObject({
      data: [{ name: 'two', ttl_seconds: 600 }],
      has_more: true,
    });
  });

  test('deleting one cancels its job, erases its files and frees the name', async () => {
    const { prompt } = stack.model.play(sh('echo old > old'), HANG);
    const { id } = await ann.submit({ prompt, session: 'doomed' });
    await ann.sees(id, 'text.delta');
    expect((await ann.get('/v1/sessions/doomed')).body).toMatchObject({ active_job: id });

    expect((await ann.send('DELETE', '/v1/sessions/doomed')).status).toBe(200);
    expect((await ann.ended(id)).status).toBe('cancelled');
    await until(() => !stack.sessionFolder('doomed', 'ann'));
    const next = stack.model.play(DONE);
    await ann.run({ prompt: next.prompt, session: 'doomed' });
    expect(next.requests[0]?.messages).toHaveLength(2);
    expect(await ann.file('doomed', 'old')).toBeUndefined();
  });
});

describe('files', () => {
  test('bytes go up, through a command and down again', async () => {
    const bytes = randomBytes(300_000);
    const path = `/v1/sessions/bytes/files/in/${encodeURIComponent('é "1".html')}`;
    expect((await ann.send('PUT', path, bytes)).body).toMatchObject({
      path: 'in/é "1".html',
      size: 300_000,
    });
    await ann.run({
      prompt: stack.model.play(sh('printf end | tee -a in/*'), DONE).prompt,
      session: 'bytes',
    });

    const response = await ann.fetch(path);
    expect(
      Buffer.from(await response.arrayBuffer()).equals(Buffer.concat([bytes, Buffer.from('end')])),
    ).toBe(true);
    expect(response.headers.get('content-type')).toBe('application/octet-stream');
    expect(response.headers.get('content-disposition')).toMatch(/^attachment/);
    expect((await ann.send('DELETE', path)).status).toBe(204);
    expect(await ann.get(path)).toMatchObject(NOT_FOUND);
  });

  test.each([
    ['a.png', 'image/png'],
    ['a.txt', 'text/plain'],
    ...['svg', 'xhtml', 'xml', 'js', 'css'].map((end) => [`a.${end}`, 'application/octet-stream']),
  ])('%s is served as %s, and never as a page', async (name, type) => {
    const path = `/v1/sessions/typed/files/${name}`;
    await ann.send('PUT', path, '<script>');
    expect(Object.fromEntries((await ann.fetch(path)).headers)).toMatchObject({
      'content-type': type,
      'content-disposition': expect.stringMatching(/^attachment/),
      'content-security-policy': "default-src 'none'; sandbox",
      'x-content-type-options': 'nosniff',
    });
  });

  test('are listed by path, page by page', async () => {
    const paths = ['a/b/c', 'a/d', 'a.txt', 'b'];
    for (const path of paths.toReversed())
      await ann.send('PUT', `/v1/sessions/paged/files/${path}`, '');
    for (const [index, path] of paths.entries()) {
      const { body } = await ann.get(
        `/v1/sessions/paged/files?limit=1&after=${paths[index - 1] ?? ''}`,
      );
      expect(body).toMatchObject({ data: [{ path, size: 0 }], has_more: path !== 'b' });
    }
  });

  test('a folder or a pipe is not a file', async () => {
    const { session } = await ann.run({
      prompt: stack.model.play(sh('mkdir folder; mkfifo pipe'), DONE).prompt,
    });
    for (const [method, name] of [
      ['GET', 'folder'],
      ['GET', 'pipe'],
      ['PUT', 'folder'],
    ] as const) {
      expect(await ann.send(method, `/v1/sessions/${session}/files/${name}`)).toMatchObject(
        refusal(400, 'invalid_request', { param: 'path' }),
      );
    }
  });
});

describe('metrics', () => {
  test('need an admin key, except on their own port', async () => {
    await ann.run({ prompt: stack.model.play(sh('true'), DONE).prompt });
    expect(await ann.get('/metrics')).toMatchObject(refusal(403, 'forbidden'));
    const open = String(server.logs().find(({ msg }) => msg === 'metrics listening')?.url);
    for (const text of [
      (await admin.get('/metrics')).text,
      await (await fetch(`${open}/metrics`)).text(),
    ]) {
      expect(text).toMatch(/^errand_jobs_total\{status="completed"\} [1-9]/m);
      expect(text).toMatch(/^errand_tool_calls_total\{tool="sh",status="ok"\} [1-9]/m);
      expect(text).toMatch(/^errand_tokens_total\{model="scripted",direction="input"\} [1-9]/m);
      expect(text).toMatch(/^errand_jobs_queued \d/m);
    }
    for (const url of [admin.url, open]) {
      for (const probe of ['healthz', 'readyz'])
        expect((await fetch(`${url}/${probe}`)).status).toBe(200);
    }
  });

  test('gain no series from ids, paths, models or invented tools', async () => {
    const seriesAfter = async (name: string) => {
      const { prompt } = stack.model.play({ calls: [{ name, arguments: {} }] }, DONE);
      await ann.run({ prompt, model: name });
      for (const path of [
        `/v1/jobs/job_${name}`,
        `/${name}`,
        `/docs/${name}`,
        `/v1/sessions/${name}/files/${name}`,
      ])
        await ann.get(path);
      return (await admin.get('/metrics')).text.match(/^errand_\S+/gm)?.toSorted();
    };
    await seriesAfter('first');
    const before = await seriesAfter('second');
    expect(await seriesAfter('third')).toEqual(before);
    expect(before?.join()).not.toMatch(/first"|second"/);
  });
});

test('logs are JSON, name the job, and hold no secret, prompt or output', async () => {
  const { prompt } = stack.model.play(sh('echo confidential'), { text: 'Also confidential.' });
  const { id } = await ann.run({ prompt: `Keep this confidential. ${prompt}` });
  await ann.post('/v1/jobs', '{"prompt": confidential');
  await until(() => server.logs().some(({ job, status }) => job === id && status === 'completed'));
  expect(server.logs()).toHaveLength(server.stderr.split('\n').length - 1);
  expect(server.stdout + server.stderr).not.toMatch(/confidential|secret-of/);
});

describe('the reference', () => {
  test('describes every route, and each of them but the probes needs a key', async () => {
    const text = await (await fetch(`${admin.url}/openapi.json`)).text();
    const { paths, components } = JSON.parse(text);
    expect(Object.keys(paths)).toEqual(
      expect.arrayContaining([
        '/v1/jobs',
        '/v1/jobs/{id}/events',
        '/v1/sessions/{name}/files/{path}',
      ]),
    );
    expect(components.schemas.JobRequest.required).toEqual(['prompt']);
    for (const [, name = ''] of text.matchAll(/"\$ref":"([^"]*)"/g)) {
      expect(Object.keys(components.schemas)).toContain(name.replace('#/components/schemas/', ''));
    }
    for (const path of Object.keys(paths)) {
      for (const method of Object.keys(paths[path])) {
        const url = admin.url + path.replaceAll(/[{}]/g, '');
        const { status } = await fetch(url, { method: method.toUpperCase() });
        // A sign-in has its key in its body.
        const hasKeyInHeader = `${method} ${path}` !== 'post /v1/login';
        const expected = /^\/(healthz|readyz)$/.test(path) ? [200, false] : [401, hasKeyInHeader];
        expect([path, status, 'security' in paths[path][method]]).toEqual([path, ...expected]);
      }
    }
  });

  test('has a page that loads its scripts from errand', async () => {
    const page = await (await fetch(`${admin.url}/docs`)).text();
    const scripts = [...page.matchAll(/<script src=["'](.*?)["']/g)].map(
      ([, src = '']) => new URL(src, `${admin.url}/docs`),
    );
    expect(new Set(scripts.map(({ origin }) => origin))).toEqual(new Set([admin.url]));
    for (const script of scripts) {
      const response = await fetch(script);
      expect([response.status, await response.text()]).toEqual([
        200,
        expect.stringMatching(/swagger/i),
      ]);
    }
  });
});
