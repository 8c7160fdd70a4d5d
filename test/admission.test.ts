import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { hashSecret } from '#config';
import { cleanUp, gate, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { after, DONE, HANG, sh } from './support/model.js';
import { redisClient } from './support/redis.js';
import { Stack } from './support/stack.js';

const keys = {
  bulk: { secrets: ['bulk'], max_running: 100 },
  plain: { secrets: ['plain'] },
  small: { secrets: ['small'], max_running: 1, max_queued: 2 },
  rotating: { secrets: ['old-secret', 'new-secret'] },
};
const SLOTS = 4;

let stack;
let admin;

const listed = async (client, status) =>
  (await client.get(`/v1/jobs?status=${status}&limit=1000`)).body.data;
const submitAll = (client, count, request) =>
  Promise.all(Array.from({ length: count }, () => client.submit(request)));
const endAll = (client, jobs) => Promise.all(jobs.map(({ id }) => client.ended(id)));

/** Gives the tests of a block a service of their own, with two workers. */
function useService() {
  beforeAll(async () => {
    stack = await Stack.open({ config: { keys }, env: { ERRAND_CONCURRENCY: String(SLOTS / 2) } });
    const [{ client, process }] = await Promise.all([stack.serve(), stack.worker()]);
    await process.prints(/worker started/);
    admin = client;
  });
  afterAll(cleanUp);
}

describe('sessions and keys', () => {
  useService();

  test('a session runs its jobs one at a time and in order, whichever worker is free', async () => {
    const jobs = [];
    for (let n = 0; n < 12; n++) {
      const { prompt } = stack.model.play(sh(`echo ${n} >> order`), DONE);
      jobs.push(await admin.submit({ prompt, session: 'line' }));
      await admin.submit({ prompt: 'Something else.' });
    }
    const ended = await endAll(admin, jobs);
    expect(await admin.file('line', 'order')).toBe(jobs.map((_, n) => `${n}\n`).join(''));
    const times = ended.flatMap((job) => [job.started_at, job.ended_at]);
    expect(times).toEqual(times.toSorted((a, b) => Date.parse(a) - Date.parse(b)));
    const prompts = stack.conversation('line').filter(({ role }) => role === 'user');
    expect(prompts.map(({ content }) => content)).toEqual(jobs.map(({ prompt }) => prompt));
  });

  test('a queued job that is cancelled or times out does not disturb the running one', async () => {
    const reply = gate();
    const write = { calls: [{ name: 'write_file', arguments: { path: 'a', content: 'a' } }] };
    const { prompt, requests } = stack.model.play(after(reply, write), DONE);
    const session = 'disturbed';
    const running = await admin.submit({ prompt, session });
    await until(() => requests[0]);
    const cancelled = await admin.submit({ prompt: 'Cancelled.', session });
    const late = await admin.submit({ prompt: 'Late.', session, limits: { queue_seconds: 0.1 } });
    const last = await admin.submit({ prompt: 'Last.', session });
    await admin.cancel(cancelled.id);
    expect(await endAll(admin, [cancelled, late])).toMatchObject([
      { status: 'cancelled', started_at: null },
      { status: 'failed', started_at: null, error: { code: 'queue_timeout', retryable: true } },
    ]);
    expect((await admin.job(last.id)).status).toBe('queued');

    reply.open();
    const events = await admin.events(running.id);
    expect(ofType(events, 'tool.ended')[0].data.status).toBe('ok');
    expect(ofType(events, 'warning')).toEqual([]);
    await admin.ended(last.id);
    const prompts = stack.conversation(session).filter(({ role }) => role === 'user');
    expect(prompts.map(({ content }) => content)).toEqual([prompt, 'Last.']);
  });

  test('if_busy refuses a job, or cancels the earlier ones', async () => {
    const session = 'busy';
    const { prompt, requests } = stack.model.play(HANG);
    const earlier = [
      await admin.submit({ prompt, session, if_busy: 'reject' }),
      await admin.submit({ prompt, session }),
    ];
    await until(() => requests[0]);
    expect(await admin.post('/v1/jobs', { prompt, session, if_busy: 'reject' })).toMatchObject({
      status: 409,
      body: { error: { code: 'conflict', param: 'session' } },
    });
    const urgent = stack.model.play(DONE).prompt;
    const job = await admin.run({ prompt: urgent, session, if_busy: 'interrupt' });
    expect(job.status).toBe('completed');
    expect((await endAll(admin, earlier)).map(({ status }) => status)).toEqual([
      'cancelled',
      'cancelled',
    ]);
  });

  test('a key by default leaves a quarter of the slots to the others', async () => {
    const plain = admin.as('plain');
    const reply = gate();
    const { prompt, requests } = stack.model.play(after(reply));
    const jobs = await submitAll(plain, SLOTS + 1, { prompt });
    await until(() => requests.length >= SLOTS - 1);
    expect((await admin.run({ prompt: 'Me too.' })).status).toBe('completed');
    expect(await listed(plain, 'running')).toHaveLength(SLOTS - 1);
    reply.open();
    await endAll(plain, jobs);
  });

  test('a key keeps to max_running and max_queued', async () => {
    const small = admin.as('small');
    const reply = gate();
    const { prompt, requests } = stack.model.play(after(reply));
    const first = await small.submit({ prompt });
    await until(() => requests[0]);
    const queued = await submitAll(small, 2, { prompt });
    const refused = await small.post('/v1/jobs', { prompt });
    expect(refused).toMatchObject({ status: 429, body: { error: { code: 'quota_exceeded' } } });
    expect(refused.body.error.message).toMatch(/max_queued/);
    await admin.run({ prompt: 'There are free slots.' });
    expect(requests).toHaveLength(1);
    reply.open();
    await endAll(small, [first, ...queued]);
    expect((await small.run({ prompt })).status).toBe('completed');
  });

  test('a key keeps its jobs when its secret is replaced', async () => {
    const job = await admin.as('old-secret').run({ prompt: 'Before.' });
    expect(await admin.as('new-secret').job(job.id)).toEqual(job);
    const config = join(stack.folder, 'rotated.yaml');
    const rotating = { secrets: [hashSecret('new-secret')] };
    writeFileSync(config, JSON.stringify({ keys: { rotating } }));
    const { client, process } = await stack.api({ ERRAND_CONFIG: config });
    expect((await client.as('old-secret').get(`/v1/jobs/${job.id}`)).status).toBe(401);
    expect(await client.as('new-secret').job(job.id)).toEqual(job);
    await process.kill();
  });
});

describe('a backlog', () => {
  useService();

  test("a job behind another key's 1,000 gets the next free slot", async () => {
    const bulk = admin.as('bulk');
    const held = [];
    const { prompt } = stack.model.play((request, stream) => {
      held.push(gate());
      return after(held.at(-1))(request, stream);
    });
    // A starved machine can answer 503 to such a burst.
    const submit = (once) =>
      until(async () => {
        const { status } = await bulk.post('/v1/jobs', { prompt }, { 'Idempotency-Key': once });
        return status === 202;
      });
    for (let round = 0; round < 50; round++)
      await Promise.all(Array.from({ length: 20 }, (_, n) => submit(`${round}-${n}`)));
    await until(() => held.length === SLOTS);

    const mine = stack.model.play(HANG);
    const job = await admin.submit({ prompt: mine.prompt });
    const redis = redisClient(stack.redisUrl);
    await until(() => redis.exists(`errand:bull:jobs:${job.id}.1`));
    held[0].open();
    await until(() => mine.requests[0] ?? held[SLOTS]);
    expect(held).toHaveLength(SLOTS);
    expect(await listed(bulk, 'queued')).toHaveLength(1000 - SLOTS);
  });
});
