import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, gate, until } from './support/basics.js';
import { after, DONE, sh } from './support/model.js';
import { redisClient } from './support/redis.js';
import { Stack } from './support/stack.js';

let stack;
let client;
let service;
let redis;

const archiveOf = ({ id }) => join(stack.data, 'jobs', id.at(-1), id, 'log.jsonl');
const logLeftRedis = ({ id }) => until(async () => !(await redis.exists(`errand:log:${id}`)));

/** Skips the seconds for which Redis keeps a copy. */
async function archived(job) {
  await until(() => redis.hexists(`errand:job:${job.id}`, 'events'));
  await redis.del(`errand:log:${job.id}`);
  return job;
}

async function open(env) {
  await cleanUp();
  stack = await Stack.open({ env });
  ({ client, process: service } = await stack.serve());
  redis = redisClient(stack.redisUrl);
}

afterAll(cleanUp);

async function redisBytes() {
  const keys = await redis.keys('*');
  const sizes = await Promise.all(keys.map((key) => redis.memory('USAGE', key, 'SAMPLES', 0)));
  return sizes.reduce((sum, size) => sum + size, 0);
}

test('ended jobs replay byte for byte from their files, and leave at most 2 KB each in Redis', async () => {
  await open();
  const text = `${'Wide 🦊 \u2028 "text"\r\n'.repeat(200)}${'🦊'.repeat(20_000)}`;
  const { prompt } = stack.model.play(sh('seq 1000'), { text });
  await archived(await client.run({ prompt }));
  const before = await redisBytes();
  const jobs = await Promise.all(
    Array.from({ length: 10 }, async (_, n) => {
      const request = { prompt: `${'Long. '.repeat(n * 500)}${prompt}` };
      const headers = { Accept: 'text/event-stream', 'Idempotency-Key': `key-${n}` };
      const live = await client.post('/v1/jobs', request, headers);
      const id = live.headers.get('location').split('/').at(-1);
      return { id, stream: live.text, view: (await client.get(`/v1/jobs/${id}`)).text };
    }),
  );
  await Promise.all(jobs.map(logLeftRedis));

  expect(((await redisBytes()) - before) / jobs.length).toBeLessThanOrEqual(2048);
  for (const { id, stream, view } of jobs) {
    expect(JSON.parse(view).output).toBe(text);
    expect((await client.get(`/v1/jobs/${id}`)).text).toBe(view);
    expect((await client.get(`/v1/jobs/${id}/events`)).text).toBe(stream);
    const rest = await client.get(`/v1/jobs/${id}/events`, { 'Last-Event-ID': '4' });
    expect(rest.text).toBe(stream.slice(stream.indexOf('id: 5\n')));
  }
});

describe('stored data', () => {
  beforeAll(() => open({ ERRAND_MAX_LOG_MB: '1' }));

  test.each([
    ['cut inside its last line', (file) => file.subarray(0, -20)],
    ['cut at the end of a line', (file) => file.subarray(0, file.lastIndexOf('\n', -2) + 1)],
    ['empty', () => ''],
    ['zeros', (file) => Buffer.alloc(file.length)],
    ['missing', () => undefined],
  ])('an archive that is %s gives a clear error, and harms nothing else', async (_, damage) => {
    const job = await archived(await client.run({ prompt: 'First.' }));
    const damaged = damage(readFileSync(archiveOf(job)));
    rmSync(archiveOf(job));
    if (damaged !== undefined) writeFileSync(archiveOf(job), damaged);

    for (const path of [`/v1/jobs/${job.id}`, `/v1/jobs/${job.id}/events`]) {
      const { status, body } = await client.get(path);
      expect(status).toBe(500);
      expect(body.error.message).toMatch(`log.jsonl of ${job.id} is damaged or missing`);
    }
    const next = await client.run({ prompt: 'Second.', session: job.session });
    expect((await client.get(`/v1/jobs?session=${job.session}`)).body.data).toEqual([next]);
  });

  test('a torn line inside an archive is never sent, and its reader is told', async () => {
    const job = await archived(await client.run({ prompt: 'First.' }));
    const file = readFileSync(archiveOf(job));
    const at = file.indexOf('"step.started"');
    writeFileSync(archiveOf(job), file.fill(0, at, at + 5));
    await expect(client.events(job.id)).rejects.toThrow('terminated');
    await service.prints(new RegExp(`log.jsonl of ${job.id} is damaged`));
  });

  test('a queued job whose input is torn fails, and its session goes on', async () => {
    const reply = gate();
    const { session } = await client.submit({ prompt: stack.model.play(after(reply)).prompt });
    const job = await client.submit({ prompt: 'Large. '.repeat(5000), session });
    const next = await client.submit({ prompt: 'Next.', session });
    writeFileSync(join(dirname(archiveOf(job)), 'input.json'), '{"prompt":"La');
    const { body } = await client.get(`/v1/jobs/${job.id}`);
    expect(body.error.message).toMatch(`input.json of ${job.id} is damaged`);
    expect((await client.get(`/v1/jobs?session=${session}`)).body.data).toHaveLength(2);
    reply.open();
    expect((await client.ended(next.id)).status).toBe('completed');
    expect((await client.job(job.id)).error.message).toMatch(`input.json of ${job.id} is damaged`);
  });

  test('a log that outgrows its cap fails that job alone', async () => {
    const { prompt } = stack.model.play(async (_, stream) => {
      for (let n = 0; n < 40; n++) stream.delta({ content: `${n}`.repeat(20_000) });
    });
    const job = await client.run({ prompt });
    expect(job.error).toMatchObject({ code: 'log_limit' });
    expect(job.error.message).toMatch(/1 MB \(ERRAND_MAX_LOG_MB\)/);
    const next = await client.run({ prompt: stack.model.play(DONE).prompt, session: job.session });
    expect(next.status).toBe('completed');
  });

  test('a job archived before it had child_actions reads with null, in its last event too', async () => {
    const job = await archived(await client.run({ prompt: 'First.' }));
    const older = readFileSync(archiveOf(job), 'utf8').replace('"child_actions":[],', '');
    writeFileSync(archiveOf(job), older);
    const stream = (await client.get(`/v1/jobs/${job.id}/events`)).text;
    const expected = { ...job, child_actions: null };
    expect((await client.get(`/v1/jobs/${job.id}`)).body).toEqual(expected);
    expect(JSON.parse(stream.split('data: ').at(-1)).data).toEqual(expected);
  });

  test('a newer archive is refused by name', async () => {
    const job = await archived(await client.run({ prompt: 'First.' }));
    const newer = readFileSync(archiveOf(job), 'utf8').replace(/"format":\d/, '"format":9');
    writeFileSync(archiveOf(job), newer);
    const { status, body } = await client.get(`/v1/jobs/${job.id}/events`);
    expect(status).toBe(503);
    expect(body.error.message).toMatch(`The log of ${job.id} has format version 9`);
  });

  test('a newer memory folder is refused by name, and left as it is', async () => {
    const { session } = await client.run({ prompt: 'First.' });
    const state = join(stack.sessionFolder(session), 'memory/state.json');
    writeFileSync(state, '{"format":99}');
    const { error } = await client.run({ prompt: 'Second.', session });
    expect(error.code).toBe('setup_failed');
    expect(error.message).toMatch(/state\.json.* has format version 99/);
    expect(readFileSync(state, 'utf8')).toBe('{"format":99}');
    expect(stack.conversation(session)).toHaveLength(2);
  });
});

test('newer data in Redis is refused by name, by running and by starting processes', async () => {
  await open();
  await redis.set('errand:format', 99);
  const named = /\(errand:format\) has format version 99/;
  const { status, body } = await client.post('/v1/jobs', { prompt: 'Hello.' });
  expect(status).toBe(503);
  expect(body.error.message).toMatch(named);
  const worker = stack.start('worker');
  expect(await worker.exited).not.toBe(0);
  expect(worker.stderr).toMatch(named);
});

test('retention removes ended jobs and the sessions that the server named, and no more', async () => {
  await open({ ERRAND_RETENTION: '1s' });
  // The sign-in link that the server prints belongs to no job, and expires by itself.
  await service.prints(/token=/);
  const ofLink = await redis.keys('errand:*link*');
  expect(ofLink).toHaveLength(2);
  for (const key of ofLink) expect(await redis.ttl(key)).toBeGreaterThan(0);
  const asks = { prompt: stack.model.play(sh('true'), DONE).prompt, approvals: { sh: 'ask' } };
  const waiting = await client.run(asks);
  const named = await client.run({ prompt: 'Named.', session: 'kept' });
  const unnamed = await client.run({ prompt: 'Large. '.repeat(5000) });
  await until(() => !stack.sessionFolder(unnamed.session));
  for (const job of [named, unnamed]) {
    await until(async () => (await client.get(`/v1/jobs/${job.id}`)).status === 404);
    await until(() => !existsSync(dirname(archiveOf(job))));
  }
  expect(stack.conversation('kept')).toHaveLength(2);
  expect((await client.job(waiting.id)).status).toBe('waiting');

  await client.cancel(waiting.id);
  await client.send('DELETE', '/v1/sessions/kept');
  // Usage and the name of the data are kept for good.
  const stays = (key) => /:usage:|:dataset$/.test(key) || ofLink.includes(key);
  await until(async () => (await redis.keys('errand:[adjkls]*')).every(stays));
  expect(readdirSync(join(stack.data, 'sessions/admin'))).toEqual([]);
});
