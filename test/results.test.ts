import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, PROJECT, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { startGitServer } from './support/git-server.js';
import { call, DONE, sh } from './support/model.js';
import { Process } from './support/process.js';
import { startReceiver, WEBHOOK_ENV } from './support/receiver.js';
import { SECRET, Stack } from './support/stack.js';

const ORIGIN = 'https://app.example.com';
const ASK = [{ name: 'ask', description: 'Asks a person.' }];

let stack;
let client;
let worker;

beforeAll(async () => {
  stack = await Stack.open({
    env: { ...WEBHOOK_ENV, ERRAND_CORS_ORIGINS: ORIGIN, ERRAND_LEASE_SECONDS: '4' },
  });
  [{ client }, worker] = await Promise.all([stack.api(), stack.worker()]);
});
afterAll(cleanUp);

const diffOf = (job, query = '') => client.get(`/v1/jobs/${job.id}/diff${query}`);

test('the example fixes a failing test in one request', async () => {
  const write = (body) =>
    call('write_file', {
      path: 'median.js',
      content: `export function median(n) { const s = n.toSorted((a, b) => a - b); return ${body}; }\n`,
    });
  const submit = call('submit_result', { result: { cause: 'Sorted as text.' } });
  stack.model.playFor(
    'check.js fails.',
    write('s[s.length >> 1]'),
    submit,
    write('(s[s.length >> 1] + s[(s.length - 1) >> 1]) / 2'),
    submit,
  );
  const env = { ...WEBHOOK_ENV, ERRAND_URL: client.url, ERRAND_API_KEY: SECRET };
  const example = new Process([process.execPath, 'examples/fix-failing-test/run.js'], PROJECT, env);
  expect([await example.exited, example.stderr]).toEqual([
    0,
    expect.stringContaining('passes there'),
  ]);
  expect(JSON.parse(example.stdout)).toMatchObject({
    status: 'completed',
    result: { cause: 'Sorted as text.' },
    last_check: { passed: true, attempt: 2 },
    changes: [{ path: 'median.js', change: 'modified' }],
  });
});

describe('repositories', () => {
  test("a diff is its job's alone, and is kept when the job fails or is cancelled while it waits", async () => {
    const server = await startGitServer({ 'a.txt': 'a\n' }, { token: 'the-repo-token' });
    const request = { session: 'repo', repo: { url: server.url, token: 'the-repo-token' } };
    const failed = await client.run({
      ...request,
      prompt: stack.model.play(sh('echo b > b.txt; grep -r the-repo-"token" .'), DONE).prompt,
      check: { command: 'false' },
      limits: { fix_attempts: 1 },
    });
    expect(failed).toMatchObject({
      error: { code: 'check_failed' },
      repo: { url: server.url, ref: 'main' },
      changes: [{ path: 'b.txt', change: 'added' }],
    });
    expect(JSON.stringify(await client.events(failed.id))).not.toMatch(/the-repo-token|masked/);

    const waiting = await client.run({
      ...request,
      prompt: stack.model.play(sh('rm a.txt'), call('ask')).prompt,
      caller_tools: ASK,
    });
    expect((await diffOf(waiting)).status).toBe(409);
    await client.cancel(waiting.id);
    expect((await client.ended(waiting.id)).changes).toEqual([
      { path: 'a.txt', change: 'deleted' },
    ]);
    expect((await diffOf(waiting)).text).not.toContain('b.txt');
    const clone = server.freshClone((await diffOf(waiting, '?since=clone')).text);
    expect(readFileSync(join(clone, 'b.txt'), 'utf8')).toBe('b\n');

    const wrong = await client.run({ prompt: 'Hi', repo: { url: server.url, token: 'wrong' } });
    expect(wrong.error).toMatchObject({
      code: 'setup_failed',
      message: expect.stringMatching(/authentication/i),
    });
  });

  test('a job that tracks nothing has no diff', async () => {
    const job = await client.run({ prompt: 'Hi' });
    expect([job.changes, (await diffOf(job)).status]).toEqual([null, 404]);
  });
});

test.each([
  [{ result_schema: { type: 'thing' } }, 'result_schema'],
  [{ result_schema: { $ref: 'https://example.org/schema.json' } }, 'result_schema'],
  [{ repo: { url: 'file:///etc' } }, 'repo.url'],
  [{ repo: { url: 'https://example.org/a', ref: '--upload-pack=x' } }, 'repo.ref'],
  [{ env: { 'A B': 'x' } }, 'env.A B'],
  [{ caller_tools: [{ name: 'sh', description: 'Mine.' }] }, 'caller_tools[0].name'],
  [{ caller_tools: [...ASK, ...ASK] }, 'caller_tools[1].name'],
  [{ check: { command: 'true' }, dry_run: true }, 'dry_run'],
  [{ limits: { usd: 1 } }, 'limits.usd'],
  [{ webhook: 'http://127.0.0.2/' }, 'webhook'],
  [{ grant: { ancestors: [] } }, 'grant'],
])('%j is refused, naming %s', async (fields, param) => {
  expect(await client.post('/v1/jobs', { prompt: 'Hi', ...fields })).toMatchObject({
    status: 400,
    body: { error: { param } },
  });
});

test('a submission that makes no job leaves none of its variables on disk', async () => {
  const { prompt } = stack.model.play(call('ask'));
  const request = { prompt, caller_tools: ASK, session: 'held', env: { A: 'a'.repeat(20_000) } };
  const once = { 'Idempotency-Key': 'large' };
  const { body: job } = await client.post('/v1/jobs', request, once);
  const answers = [
    await client.post('/v1/jobs', request, once),
    await client.post('/v1/jobs', { ...request, if_busy: 'reject' }),
  ];
  expect(answers).toMatchObject([{ body: { id: job.id } }, { status: 409 }]);
  const stored = readdirSync(join(stack.data, 'jobs'), { recursive: true });
  expect(stored.filter((path) => path.endsWith('input.json'))).toEqual([
    expect.stringContaining(job.id),
  ]);
  await client.cancel(job.id);
});

test("a reply's calls of the caller's tools wait together, and none goes past a command", async () => {
  const calls = [
    call('ask', { q: 1 }),
    call('ask', { q: 2 }),
    sh('true'),
    call('ask', { q: 3 }),
  ].flatMap((turn) => turn.calls);
  const { prompt } = stack.model.play({ calls }, DONE);
  const job = await client.run({ prompt, caller_tools: ASK });
  expect(job.actions).toMatchObject(
    [1, 2].map((q) => ({ type: 'tool', name: 'ask', arguments: { q } })),
  );
  const answer = async ({ id }, body) =>
    (await client.post(`/v1/jobs/${job.id}/actions/${id}`, body)).status;
  const [first, second] = job.actions;
  expect(await answer(first, { decision: 'allow' })).toBe(400);
  expect(await answer(second, { output: 'No such person.', error: true })).toBe(200);
  expect([
    await answer(first, { output: 'Blue é😀' }),
    await answer(first, { output: 'Red' }),
  ]).toEqual([200, 409]);
  await answer((await client.job(job.id, '?wait=60')).actions[0], { output: '' });
  expect(
    ofType(await client.events(job.id), 'tool.ended').map(({ data }) => [data.status, data.output]),
  ).toEqual([
    ['ok', 'Blue é😀'],
    ['error', 'No such person.'],
    ['ok', '(no output)'],
    ['ok', '(no output)'],
  ]);
});

test("a token reads one job's events from an allowed origin, and nothing else", async () => {
  const [job, other] = await Promise.all([
    client.run({ prompt: 'Hi' }),
    client.run({ prompt: 'Hi' }),
  ]);
  const { events_url } = (await client.post(`/v1/jobs/${job.id}/token`)).body;
  const response = await fetch(events_url, { headers: { Origin: ORIGIN } });
  expect([response.headers.get('access-control-allow-origin'), await response.text()]).toEqual([
    ORIGIN,
    expect.stringContaining('event: job.completed'),
  ]);
  const stranger = await fetch(events_url, { headers: { Origin: 'https://other.example.com' } });
  expect(stranger.headers.has('access-control-allow-origin')).toBe(false);
  for (const url of [
    events_url.replace(job.id, other.id),
    events_url.replace('/events', ''),
    `${events_url}x`,
  ]) {
    expect((await fetch(url)).status).toBe(401);
  }
});

test('webhooks are signed, retried under one id, and outlive their worker', async () => {
  const receiver = await startReceiver();
  const { prompt, requests } = stack.model.play(call('ask'), { text: 'é😀' });
  const job = await client.run({
    prompt,
    caller_tools: ASK,
    webhook: receiver.url,
    limits: { action_seconds: 1 },
  });
  receiver.answer = (response) => response.writeHead(500).end();
  const finals = () => receiver.deliveries.filter(({ event }) => event.type === 'job.completed');
  await until(() => finals().length > 0);
  receiver.answer = () => {};
  await until(() => finals().length > 1);
  await worker.kill();
  const hung = finals().length;
  receiver.answer = (response) => response.end();
  worker = await stack.worker();
  await until(() => finals().length > hung);

  const events = await client.events(job.id);
  expect(finals()).toEqual(finals().map(() => ({ id: finals()[0].id, event: events.at(-1) })));
  expect(receiver.deliveries.map(({ event }) => event)).toContainEqual(
    ofType(events, 'action.required')[0],
  );
  expect([requests.length, ofType(events, 'tool.ended')[0].data.status]).toEqual([
    2,
    'interrupted',
  ]);
});

test('the OpenAPI document has no pattern that needs a flag, and a number may have an exponent', async () => {
  expect(await (await client.fetch('/openapi.json')).text()).not.toContain('\\p{');
  expect((await client.get('/v1/jobs?limit=1e1')).status).toBe(200);
});
