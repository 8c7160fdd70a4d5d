import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, PROJECT, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { startForge } from './support/forges/index.js';
import { git, startGitServer } from './support/git-server.js';
import { call, DONE, sh } from './support/model.js';
import { Process } from './support/process.js';
import { startReceiver, WEBHOOK_ENV } from './support/receiver.js';
import { EXAMPLE_COMMITS, runReviewExample } from './support/review-example.js';
import { SECRET, Stack } from './support/stack.js';

const ORIGIN = 'https://app.example.com';
const ASK = [{ name: 'ask', description: 'Asks a person.' }];

let stack;
let client;
let worker;

beforeAll(async () => {
  stack = await Stack.open({
    env: { ...WEBHOOK_ENV, ERRAND_CORS_ORIGINS: ORIGIN },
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

test('the example goes from a failing test to a pull request, and through its review', async () => {
  const token = 'the-repo-token';
  const forge = await startForge('gitlab', {}, { token, path: 'acme/tools/median' });
  git(forge.folder, ['update-ref', '-d', 'HEAD']);
  const service = { url: client.url, model: stack.model };
  expect(await runReviewExample(service, { url: forge.url, user: 'ann', token })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(EXAMPLE_COMMITS),
  });
  expect(forge.pullRequests).toMatchObject([
    { base: 'main', body: expect.stringMatching(/sorts by value[^]*empty list now throws/) },
  ]);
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
  const secret = 'held-'.repeat(4000);
  const request = { prompt, caller_tools: ASK, session: 'held', env: { A: secret } };
  const once = { 'Idempotency-Key': 'large' };
  const { body: job } = await client.post('/v1/jobs', request, once);
  const answers = [
    await client.post('/v1/jobs', request, once),
    await client.post('/v1/jobs', { ...request, if_busy: 'reject' }),
  ];
  expect(answers).toMatchObject([{ body: { id: job.id } }, { status: 409 }]);
  const jobs = join(stack.data, 'jobs');
  const holdsSecret = (path) =>
    path.endsWith('input.json') && readFileSync(join(jobs, path), 'utf8').includes(secret);
  expect(readdirSync(jobs, { recursive: true }).filter(holdsSecret)).toEqual([
    expect.stringContaining(job.id),
  ]);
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
  const third = await until(async () => (await client.job(job.id)).actions[0]);
  await answer(third, { output: '' });
  expect(
    ofType(await client.events(job.id), 'tool.ended').map(({ data }) => [data.status, data.output]),
  ).toEqual([
    ['ok', 'Blue é😀'],
    ['error', 'No such person.'],
    ['ok', '(no output)'],
    ['ok', '(no output)'],
  ]);
});

test('a call that the caller does not answer in time has an unknown outcome', async () => {
  const { prompt } = stack.model.play(call('ask'), DONE);
  const job = await client.submit({ prompt, caller_tools: ASK, limits: { action_seconds: 1 } });
  const events = await client.events(job.id);
  expect([ofType(events, 'tool.ended')[0].data, events.at(-1).type]).toMatchObject([
    { status: 'interrupted', details: { fault: 'expired' } },
    'job.completed',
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
  await worker.kill('SIGTERM');
  worker = await stack.worker({ ERRAND_LEASE_SECONDS: '4' });
  const receiver = await startReceiver();
  const delivered = (type) => receiver.deliveries.filter(({ event }) => event.type === type);
  const { prompt, requests } = stack.model.play(call('ask'), { text: 'é😀' });
  const job = await client.run({ prompt, caller_tools: ASK, webhook: receiver.url });
  await until(() => delivered('action.required').length > 0);

  // The first try is refused, the second is left hanging, and the third is taken.
  const answers = [(response) => response.writeHead(500).end(), () => undefined];
  receiver.answer = (response) => {
    // A stalled worker may send the earlier event again, which must not use up an answer.
    const isFinal = receiver.deliveries.at(-1).event.type === 'job.completed';
    return isFinal && answers.length > 0 ? answers.shift()(response) : response.end();
  };
  await client.post(`/v1/jobs/${job.id}/actions/${job.actions[0].id}`, { output: 'Yes.' });
  await until(() => delivered('job.completed').length >= 2);
  await worker.kill();
  worker = await stack.worker();
  await until(() => delivered('job.completed').length >= 3);

  const events = await client.events(job.id);
  const finals = delivered('job.completed');
  const final = events.at(-1);
  expect(finals).toEqual(finals.map(() => ({ id: finals[0].id, event: final, body: final })));
  expect(delivered('action.required')[0].event).toEqual(ofType(events, 'action.required')[0]);
  expect(requests).toHaveLength(2);
});

test('the OpenAPI document has no pattern that needs a flag, and a number may have an exponent', async () => {
  expect(await (await client.fetch('/openapi.json')).text()).not.toContain('\\p{');
  expect((await client.get('/v1/jobs?limit=1e1')).status).toBe(200);
});
