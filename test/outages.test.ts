import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, freePort, gate, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { DONE, HANG, sh, startTestModel } from './support/model.js';
import { outage, ProviderError, rateLimit } from './support/scripted-model.js';
import { SECRET, Stack } from './support/stack.js';

/** With this header the quick retries take no time. */
const AT_ONCE = { headers: { 'retry-after-ms': '1' } };

const APIS = ['chat', 'responses', 'anthropic'];

let provider;
let stack;
let client;
/** Each test has a model of its own, with its own weather, so that they can run together. */
const weathers = new Map();
const requests = [];

beforeAll(async () => {
  provider = await startTestModel();
  const byApi = (make) => Object.fromEntries(APIS.map((api) => [api, make(api)]));
  const config = {
    providers: {
      ...byApi((api) => ({ url: provider.url, key: 'model-key', api })),
      mistyped: { url: `http://127.0.0.1:${await freePort()}/v1` },
    },
    models: {
      ...byApi((api) => ({ provider: api })),
      nowhere: { provider: 'mistyped' },
      first: { fallback: ['second'] },
      spent: { fallback: ['blind'] },
    },
  };
  const env = {
    ERRAND_API_KEYS: `admin:${SECRET},other:secret-of-other`,
    ERRAND_MODEL_URL: provider.url,
  };
  stack = await Stack.open({ config, env });
  provider.server.weather = (request, now) => {
    const model = request.body?.model;
    const refusal = weathers.get(model)?.(request, now);
    requests.push({ model, now, refused: refusal !== undefined });
    return refusal;
  };
  ({ client } = await stack.serve());
});
afterAll(cleanUp);

const requestsTo = (name) => requests.filter(({ model }) => model === name);
/** Waits until a model has failed often enough, or for long enough, to count as down. */
const goesDown = (name) =>
  until(() => {
    const failed = requestsTo(name);
    return failed.length >= 16 || (failed.length >= 4 && failed.at(-1).now - failed[0].now > 1600);
  });
const warningsOf = async ({ id }) =>
  ofType(await client.events(id), 'warning')
    .map(({ data }) => data.code)
    .filter((code) => code.startsWith('model_'));
const submitMany = (count, request, as = client) =>
  Promise.all(Array.from({ length: count }, () => as.submit({ prompt: 'Hi.', ...request })));
const endings = (jobs, as = client) =>
  Promise.all(jobs.map(async ({ id }) => (await as.ended(id)).status));
const statusOf = async ({ id }) => (await client.job(id)).status;
const poison = (status) => (request) =>
  request.json.includes('Poison.') ? new ProviderError(status, 'It broke.', AT_ONCE) : undefined;

test.concurrent.each(APIS)('a job waits out an outage, at no cost in steps (%s)', async (model) => {
  const { prompt } = provider.play(() => {
    weathers.set(model, outage({ status: model === 'anthropic' ? 529 : 503, ...AT_ONCE }));
    return { reasoning: 'Hm.', ...sh('echo a >> marks') };
  }, DONE);
  const { id, session } = await client.submit({ prompt, model, limits: { steps: 2 } });
  const waited = client.job(id, '?wait=80');

  expect((await client.sees(id, 'job.waiting')).data).toEqual({ actions: [] });
  await until(async () =>
    (await client.get('/metrics')).text.includes(`errand_provider_down{provider="${model}"} 1`),
  );
  await until(async () => (await statusOf({ id })) === 'waiting');
  weathers.delete(model);

  expect(await waited).toMatchObject({ status: 'completed', steps: 2 });
  expect(await client.file(session, 'marks')).toBe('a\n');
  expect(await warningsOf({ id })).toEqual(['model_unavailable']);
  expect(JSON.stringify(await client.events(id))).toContain('for its model, for up to 900 s');
  const resets = ofType(await client.events(id), 'step.reset').map(({ data }) => data.reason);
  expect(resets).toContain('the model was unavailable');
});

test.concurrent('queued jobs stay queued, can be cancelled, and let other models go on', async () => {
  weathers.set('queue', outage({ status: 503, ...AT_ONCE }));
  const first = await submitMany(4, { model: 'queue' });
  await goesDown('queue');
  const later = await submitMany(12, { model: 'queue' });
  expect((await client.run({ prompt: 'Hi.', model: 'fine' })).status).toBe('completed');

  const queued = await until(async () => {
    const jobs = await Promise.all(later.map(({ id }) => client.job(id)));
    const untouched = jobs.filter(({ status, started_at }) => status === 'queued' && !started_at);
    return untouched.length >= 4 && untouched;
  });
  const stopped = [first.pop(), queued.pop()];
  for (const { id } of stopped) await client.cancel(id);
  weathers.delete('queue');

  expect(await endings(stopped)).toEqual(['cancelled', 'cancelled']);
  expect(new Set(await endings([...first, ...queued]))).toEqual(new Set(['completed']));
});

test.concurrent('a wait has its limit, and 0 allows only the quick retries', async () => {
  for (const model of ['never', 'never-0'])
    weathers.set(model, outage({ status: 503, ...AT_ONCE }));
  const run = (model, seconds) =>
    client.run({ prompt: 'Hi.', model, limits: { model_wait_seconds: seconds } });
  const [limited, quick] = await Promise.all([run('never', 2), run('never-0', 0)]);
  expect(limited.error).toEqual({
    code: 'model_error',
    message: expect.stringMatching(
      /answered 503.*\. The job waits at most 2 s.*model_wait_seconds/,
    ),
    retryable: true,
  });
  expect([quick.error.code, requestsTo('never-0').length, await warningsOf(quick)]).toEqual([
    'model_error',
    4,
    [],
  ]);
});

test.concurrent.each([
  ['a wrong key', { status: 401 }],
  ['a spent quota', { status: 429, code: 'insufficient_quota' }],
  ['a wait beyond the limit', { status: 429, headers: { 'Retry-After': '3600' } }],
])('%s fails at once', async (name, refusal) => {
  const model = name.replaceAll(' ', '-');
  weathers.set(model, outage(refusal));
  const job = await client.run({ prompt: 'Hi.', model });
  expect([job.error.code, requestsTo(model).length]).toEqual(['model_error', 1]);
});

test.concurrent('an address that has never answered is not waited for', async () => {
  const job = await client.run({ prompt: 'Hi.', model: 'nowhere' });
  expect([job.error.code, await warningsOf(job)]).toEqual(['model_error', []]);
});

test.concurrent('a fallback answers before any job waits', async () => {
  weathers.set('first', outage({ status: 503, ...AT_ONCE }));
  const job = await client.run({ prompt: 'Hi.', model: 'first' });
  expect([job.status, await warningsOf(job)]).toEqual(['completed', ['model_fallback']]);
});

test.concurrent("one key's poison holds no other key back", async () => {
  // The trials fail too, so that the model stays down for the first key.
  weathers.set('poisoned', ({ json }) =>
    json.includes('scenario') ? undefined : new ProviderError(503, 'It broke.', AT_ONCE),
  );
  const poisoned = await submitMany(16, { prompt: 'Poison.', model: 'poisoned' });
  await goesDown('poisoned');

  // No reply comes until all have asked, so none of them owes its turn to another's answer.
  const other = client.as('secret-of-other');
  const replies = gate();
  const { prompt, requests: asked } = provider.play(() => replies.opened.then(() => DONE));
  const sound = await submitMany(12, { prompt, model: 'poisoned' }, other);
  await until(() => asked.length === 12);
  replies.open();

  expect(new Set(await endings(sound, other))).toEqual(new Set(['completed']));
  for (const { id } of poisoned) await client.cancel(id);
});

test.concurrent('a history that gets a 500 is cut, though no other job shows the server up', async () => {
  const request = { model: 'brittle', session: 'brittle' };
  await client.run({ ...request, prompt: 'Poison.' });
  weathers.set('brittle', poison(500));
  expect(await client.run({ ...request, prompt: 'Hi.' })).toMatchObject({ status: 'completed' });
});

test.concurrent.each([500, 503])(
  'a request that always gets a %i fails, even with no other traffic',
  async (status) => {
    const model = `lonely-${status}`;
    weathers.set(model, poison(status));
    const { error } = await client.run({ prompt: 'Poison.', model });
    expect(error).toMatchObject({
      code: 'model_error',
      message: expect.stringMatching(/It broke\.$/),
    });
  },
);

test.concurrent('a wait beyond the limit is not begun when the step asks again', async () => {
  const request = { model: 'spent', session: 'spent' };
  await client.run({ ...request, prompt: 'Poison.' });
  weathers.set('spent', outage({ status: 429, headers: { 'Retry-After': '3600' } }));
  weathers.set('blind', ({ json }) => json.includes('Poison.') && new ProviderError(400, 'No.'));
  expect(await client.run({ ...request, prompt: 'Hi.' })).toMatchObject({ status: 'completed' });
});

test.concurrent('under a rate limit, few requests are refused after the first burst', async () => {
  const tellWait = (ms) => ({ headers: { 'retry-after-ms': String(ms) } });
  weathers.set('limited', rateLimit({ perSecond: 6, burst: 2, tellWait }));
  const jobs = await submitMany(20, { model: 'limited' });
  expect(new Set(await endings(jobs))).toEqual(new Set(['completed']));
  expect(requestsTo('limited').filter(({ refused }) => refused).length).toBeLessThan(30);
});

test.concurrent("a wait that Gemini's body names is obeyed", async () => {
  const details = [{ '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '2.5s' }];
  const body = [{ error: { code: 429, message: 'You exceeded your current quota.', details } }];
  weathers.set('gemini', outage({ status: 429, requests: 1, body }));
  expect((await client.run({ prompt: 'Hi.', model: 'gemini' })).status).toBe('completed');
  const [refused, answered] = requestsTo('gemini');
  expect(answered.now - refused.now).toBeGreaterThanOrEqual(2500);
});

test.concurrent('jobs go on when the worker dies whose job is trying the model again', async () => {
  const own = await Stack.open({ env: { ERRAND_MODEL: 'm', ERRAND_LEASE_SECONDS: '2' } });
  const { server } = own.model;
  server.weather = outage({ status: 503, ...AT_ONCE });
  const [{ client: caller }, worker] = await Promise.all([own.api(), own.worker()]);
  let turn = HANG;
  const { prompt, requests: probes } = own.model.play((...asked) => turn(...asked));
  const jobs = await submitMany(6, { prompt }, caller);
  await until(async () => {
    const { text } = await caller.get('/metrics');
    return /^errand_provider_down/m.test(text) && /^errand_jobs_running 0/m.test(text);
  });

  // Only a job's own request gets through, so that no trial ends the outage.
  server.weather = ({ body }) => !body?.tools && new ProviderError(503, 'Down.');
  await until(() => probes.length > 0);
  await worker.kill();
  turn = () => DONE;
  await own.worker();
  expect(new Set(await endings(jobs, caller))).toEqual(new Set(['completed']));
});

test('a job that waits for its model counts as work, until it is cancelled', async () => {
  const readGauges = async () =>
    (await client.get('/metrics')).text.match(/^errand_jobs_(queued|waiting) .*/gm);
  weathers.set('counted', outage({ status: 503, headers: { 'Retry-After': '600' } }));
  const { id } = await client.submit({ prompt: 'Hi.', model: 'counted' });
  await client.sees(id, 'job.waiting');
  expect(await readGauges()).toEqual(['errand_jobs_queued 1', 'errand_jobs_waiting 0']);
  await client.cancel(id);
  await client.ended(id);
  expect(await readGauges()).toEqual(['errand_jobs_queued 0', 'errand_jobs_waiting 0']);
});
