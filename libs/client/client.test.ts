import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { afterEach, expect, test } from '@jest/globals';
import { cleanUp, listenOnLoopback, onCleanup, scratchFolder } from '../../test/support/basics.js';
import { collect } from '../../test/support/client.js';
import { Client } from './index.js';

// What a healthy errand of this version never does. test/sdk.test.ts has the real one.

const AT = '2026-01-01T00:00:00.000Z';
const JOB = {
  id: 'job_1',
  status: 'completed',
  key: 'k',
  session: 's',
  agent: 'default',
  model: null,
  prompt: 'p',
  output: 'o',
  result: null,
  error: null,
  actions: [],
  repo: null,
  last_check: null,
  changes: null,
  files_used: [],
  steps: 1,
  parent: null,
  usage: { input_tokens: 1, cached_input_tokens: 0, output_tokens: 1, usd: null },
  metadata: {},
  created_at: AT,
  started_at: AT,
  ended_at: AT,
};

const event = (id, type = 'job.queued', data = {}) => ({ id, type, job: 'job_1', at: AT, data });
const final = (id) => event(id, 'job.completed', JOB);
const frames = (events) => events.map((one) => `data: ${JSON.stringify(one)}\n\n`).join('');
const openStream = (response) => response.writeHead(200, { 'Content-Type': 'text/event-stream' });

const json = (body) => (response) => response.end(JSON.stringify(body));
const stream =
  (...events) =>
  (response) =>
    openStream(response).end(frames(events));
const refuse = (status, code, headers) => (response) =>
  response.writeHead(status, headers).end(JSON.stringify({ error: { code, message: 'No.' } }));
const cut = (response) => response.destroy();
const silence = () => undefined;

/** Answers each request with the next reply, and the rest with the last. */
async function serving(replies, options = {}) {
  const requests = [];
  const pauses = [];
  const server = createServer((request, response) => {
    const reply = replies[Math.min(requests.length, replies.length - 1)];
    const { url, headers } = request;
    requests.push({ url, headers });
    void text(request).then(() => reply(response));
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(server)}`;
  onCleanup(() => server.close().closeAllConnections());
  const onRetry = (_, seconds) => pauses.push(seconds);
  return { client: new Client({ url, key: 'k', onRetry, ...options }), requests, pauses, url };
}

afterEach(cleanUp);

test('a submission is sent again with one key', async () => {
  const { client, requests } = await serving([
    cut,
    refuse(503, 'unavailable'),
    (response) => response.writeHead(502).end('<html>Bad gateway</html>'),
    json(JOB),
  ]);
  expect(await client.jobs.create({ prompt: 'p' })).toEqual(JOB);
  await client.jobs.create({ prompt: 'p' });
  const keys = requests.map(({ headers }) => headers['idempotency-key']);
  expect(keys).toEqual([keys[0], keys[0], keys[0], keys[0], expect.not.stringMatching(keys[0])]);
});

test('the pause before the next try is at least Retry-After', async () => {
  const leave = new AbortController();
  const { client, requests } = await serving(
    [refuse(503, 'unavailable', { 'Retry-After': '90' })],
    {
      onRetry: (_, seconds) => leave.abort(seconds),
    },
  );
  const pause = await client.jobs.get('job_1', { signal: leave.signal }).catch((reason) => reason);
  expect(Math.floor(pause)).toBe(90);
  expect(requests).toHaveLength(1);
});

test.each([
  ['seconds', '3600'],
  ['a date', new Date(Date.now() + 3_600_000).toUTCString()],
])('a Retry-After in %s that is beyond the limit fails at once', async (_, header) => {
  const { client, requests } = await serving([refuse(429, 'spent', { 'Retry-After': header })]);
  const error = await client.jobs.create({ prompt: 'p' }).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'ErrandError', code: 'spent', status: 429 });
  expect(error.retryAfterSeconds).toBeGreaterThan(3000);
  expect(requests).toHaveLength(1);
});

test.each([
  ['refusals', refuse(503, 'unavailable'), 'unavailable'],
  ['cuts', cut, 'connection_failed'],
  ['silence', silence, 'connection_failed'],
  ['empty streams', stream(), 'connection_failed'],
  ['streams that only repeat', stream(event(1)), 'connection_failed'],
])('endless %s end in an error', async (_, reply, code) => {
  const { client, pauses } = await serving([reply], {
    retrySeconds: 0.3,
    timeoutSeconds: reply === silence ? 0.1 : 60,
  });
  await expect(collect(client.jobs.events('job_1'))).rejects.toMatchObject({ code });
  expect(pauses.length).toBeGreaterThan(0);
});

test.each([
  ['a refusal', refuse(400, 'invalid_request'), (client) => client.jobs.create({ prompt: '' })],
  ['a fault', refuse(500, 'internal'), (client) => client.jobs.get('job_1')],
  ['a delete that may have happened', cut, (client) => client.sessions.delete('s')],
  ['a name that may be taken by now', cut, (client) => client.sessions.create({ name: 's' })],
  ['a stream', cut, (client) => client.files.write('s', 'f', new Blob(['x']).stream())],
])('%s is not sent again', async (_, reply, act) => {
  const { client, requests } = await serving([reply]);
  await expect(act(client)).rejects.toMatchObject({ name: 'ErrandError' });
  expect(requests).toHaveLength(1);
});

test('a stream goes on from its last event after an end, a gap, a torn event or silence', async () => {
  const { client, requests } = await serving(
    [
      stream(event(1)),
      stream(event(1), event(2), event(4)),
      (response) => openStream(response).end(frames([event(3), event(4)]).slice(0, -20)),
      (response) => openStream(response).write(frames([event(4)])),
      stream(final(5)),
    ],
    { timeoutSeconds: 1.5 },
  );
  const events = await collect(client.jobs.events('job_1'));
  expect(events.map(({ id }) => id)).toEqual([1, 2, 3, 4, 5]);
  expect(requests.map(({ url }) => url.split('after=')[1]).join()).toBe('0,1,2,3,4');
});

test("a newer server's fields, values and event types pass through", async () => {
  const action = { id: 'a', type: 'vote', call_id: 'c', name: 'n', arguments: {}, expires_at: AT };
  const job = { ...JOB, status: 'paused', colour: 'red', actions: [action] };
  const events = [event(1, 'job.praised', { by: 'me' }), event(2, 'action.required', action)];
  const { client, requests } = await serving([json(job), stream(...events, final(3))]);
  expect(await client.jobs.get('job_1')).toEqual(job);
  const seen = [];
  const options = { onEvent: (one) => seen.push(one), onApproval: () => 'allow' };
  expect(await client.jobs.follow('job_1', options)).toEqual(JOB);
  expect(seen).toEqual([...events, final(3)]);
  expect(requests).toHaveLength(2);
});

test.each([
  [(response) => response.end('<html>Welcome</html>'), /not errand's/],
  [json({ id: 7 }), /not errand's/],
  [(response) => response.writeHead(301, { Location: '/new' }).end(), /301: it redirects to \/new/],
])("another program's answer is called so (%#)", async (reply, message) => {
  const { client, requests } = await serving([reply]);
  await expect(client.jobs.create({ prompt: 'p' })).rejects.toThrow(message);
  await expect(collect(client.jobs.events('job_1'))).rejects.toThrow(message);
  expect(requests).toHaveLength(2);
});

test.each([
  ['a request', silence],
  ['a pause', refuse(503, 'unavailable', { 'Retry-After': '100' })],
  ['a stream', (response) => openStream(response).write(':\n\n')],
])('an abort ends %s with its own reason', async (_, reply) => {
  const { client, requests } = await serving([reply]);
  const signal = AbortSignal.timeout(200);
  const error = await client.jobs.follow('job_1', { signal }).catch((thrown) => thrown);
  expect(error).toBe(signal.reason);
  expect(requests.length).toBeLessThan(2);
});

test('no name can reach another route', async () => {
  const { client, requests } = await serving([json(JOB)]);
  for (const act of [
    () => client.files.delete('s', '..'),
    () => client.files.delete('s', 'a/../..'),
    () => client.files.delete('s', ''),
    () => client.sessions.delete('.'),
    () => client.jobs.get(''),
  ]) {
    await expect(act()).rejects.toMatchObject({ code: 'invalid_option' });
  }
  await client.jobs.get('../a?b#c');
  expect(requests.map(({ url }) => url)).toEqual(['/v1/jobs/..%2Fa%3Fb%23c']);
});

test.each([
  ['The job id', (client) => client.jobs.get(undefined)],
  ['The action id', (client) => client.jobs.answer('job_1', { id: 'a' }, { decision: 'allow' })],
  ['The session name', (client) => client.sessions.get(7)],
  ['The path', (client) => client.files.read('s', ['f'])],
])('%s is refused by name if it is no string', async (what, act) => {
  const { client } = await serving([json(JOB)]);
  await expect(act(client)).rejects.toMatchObject({
    code: 'invalid_option',
    message: expect.stringMatching(`^${what} must be a string`),
  });
});

test.each([
  ['', '/v1/jobs/j'],
  ['/v1/', '/v1/jobs/j'],
  ['/errand/', '/errand/v1/jobs/j'],
])('the URL may end in "%s"', async (end, path) => {
  const { url, requests } = await serving([json(JOB)]);
  await new Client({ url: url + end, key: 'k' }).jobs.get('j');
  expect(requests[0].url).toBe(path);
});

test.each(['utf8', 'utf16le'])('the key may be in a %s file with a BOM and CRLF', async (form) => {
  const { url, requests } = await serving([json(JOB)]);
  const file = join(scratchFolder(), 'key');
  writeFileSync(file, '\uFEFFsesame\r\n', form);
  const before = { ...process.env };
  onCleanup(() => (process.env = before));
  process.env = { ERRAND_URL: url, ERRAND_API_KEY_FILE: file };
  const client = new Client();
  await client.jobs.get('j');
  expect(requests[0].headers.authorization).toBe('Bearer sesame');
  expect(inspect(client, { depth: 9 })).not.toContain('sesame');
  writeFileSync(file, '\uFEFF\r\n', form);
  expect(() => new Client()).toThrow('ERRAND_API_KEY_FILE names is empty');
  process.env.ERRAND_API_KEY = 'other';
  expect(() => new Client()).toThrow('not both');
});

test.each([
  [{ url: 'localhost:1' }, /must start with http/],
  [{ url: 'http://me:sesame@localhost:1' }, /no password/],
  [{ key: 'sesame\nmore' }, /^The API key must be one line of printable ASCII\.$/],
  [{ retrySeconds: Infinity }, /retrySeconds must be from 0 to/],
])('%j is refused', (options, message) => {
  expect(() => new Client({ url: 'http://localhost:1', key: 'k', ...options })).toThrow(message);
});
