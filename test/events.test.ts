import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { cleanUp, gate, until } from './support/basics.js';
import { type Client, collect, readEventStream, ofType } from './support/client.js';
import { after, DONE, HANG, sh } from './support/model.js';
import { redisClient } from './support/redis.js';
import { Stack } from './support/stack.js';

const SSE = { Accept: 'text/event-stream' };

let stack: Stack;
let client: Client;

beforeAll(async () => {
  stack = await Stack.open();
  ({ client } = await stack.serve());
});
afterAll(cleanUp);

const readers = (count: number) =>
  until(async () =>
    (await client.get('/metrics')).text.includes(`\nerrand_sse_clients ${count}\n`),
  );

// The count of readers is the whole process's, so each test starts from none.
beforeEach(() => readers(0));

test('a POST that accepts events gets them all', async () => {
  const { prompt } = stack.model.play(sh('echo hi'), DONE);
  const response = await client.fetch('/v1/jobs', {
    method: 'POST',
    headers: SSE,
    body: JSON.stringify({ prompt }),
  });
  const events = await collect(readEventStream(response));
  expect(events.at(-1)?.type).toBe('job.completed');
  expect(await client.events(events[0]?.job ?? '')).toEqual(events);
});

test('a closed connection frees its reader and cancels nothing', async () => {
  const hold = gate();
  const { prompt } = stack.model.play(after(hold));
  const response = await client.fetch('/v1/jobs', {
    method: 'POST',
    headers: SSE,
    body: JSON.stringify({ prompt }),
  });
  await readers(1);
  await response.body?.cancel();
  await readers(0);
  hold.open();
  expect((await client.get(`${response.headers.get('location')}?wait=80`)).body).toMatchObject({
    status: 'completed',
  });
});

test('a refusal comes before any stream', async () => {
  expect(await client.get('/v1/jobs/job_none/events', SSE)).toMatchObject({
    status: 404,
    body: { error: { code: 'not_found' } },
  });
  expect((await client.post('/v1/jobs', {}, SSE)).status).toBe(400);
  const { id } = await client.submit({ prompt: stack.model.play(HANG).prompt });
  for (const last of ['x', '-1', '999']) {
    expect((await client.get(`/v1/jobs/${id}/events`, { 'Last-Event-ID': last })).status).toBe(400);
  }
  await client.cancel(id);
});

test('each delta reaches its reader before the next is sent, beside idle readers', async () => {
  const idle = await client.submit({ prompt: stack.model.play(HANG).prompt });
  const idlers = Array.from({ length: 20 }, () => client.events(idle.id));
  await readers(20);
  const seen = Array.from({ length: 10 }, gate);
  const { prompt } = stack.model.play(async (_, stream) => {
    for (const [index, { opened }] of seen.entries()) {
      stream.delta({ content: String(index) });
      await opened;
    }
    return {};
  });
  const { id } = await client.submit({ prompt });
  for await (const event of readEventStream(await client.fetch(`/v1/jobs/${id}/events`))) {
    if (event.type === 'text.delta') seen[Number(event.data.text)]?.open();
  }
  expect((await client.job(id)).output).toBe('0123456789');
  await client.cancel(idle.id);
  await Promise.all(idlers);
});

test('a reader that takes nothing delays neither the job nor other readers, and loses nothing', async () => {
  const hold = gate();
  const piece = 'x'.repeat(100_000);
  const { prompt } = stack.model.play(async (_, stream) => {
    await hold.opened;
    for (let count = 0; count < 50; count++) stream.delta({ content: piece });
    return {};
  });
  const { id } = await client.submit({ prompt });
  const stalled = await client.fetch(`/v1/jobs/${id}/events`);
  hold.open();
  const events = await client.events(id);
  expect(ofType(events, 'job.completed')[0]?.data.output).toHaveLength(5_000_000);
  expect((await collect(readEventStream(stalled))).map((event) => event.id)).toEqual(
    events.map((event) => event.id),
  );
});

test('live, resumed, late and archived readers get one story, and headers come at once', async () => {
  const hold = gate();
  const { prompt } = stack.model.play(
    sh('echo "é\r\ndata: x"'),
    after(hold, { text: 'a\n\nid: 9\u2028b' }),
  );
  const { id, session } = await client.submit({ prompt });
  const live = client.events(id);
  const { id: middle } = await client.sees(id, 'tool.ended');
  const resumed = client.events(id, { 'Last-Event-ID': String(middle) });

  // A queued job has no event after its first, so these headers come by themselves.
  const queued = await client.submit({ prompt: 'Later.', session });
  const quiet = await client.fetch(`/v1/jobs/${queued.id}/events?after=1`, {
    headers: { 'Accept-Encoding': 'gzip' },
  });
  expect(Object.fromEntries(quiet.headers)).toMatchObject({
    'x-accel-buffering': 'no',
    'cache-control': 'no-cache, no-transform',
  });
  expect(quiet.headers.has('content-encoding')).toBe(false);
  await quiet.body?.cancel();
  hold.open();

  const story = await live;
  expect(story.map((event) => event.id)).toEqual(story.map((_, index) => index + 1));
  expect(await resumed).toEqual(story.slice(middle));
  const replay = async () => {
    expect(await client.events(id)).toEqual(story);
    expect(await client.events(id, { 'Last-Event-ID': '3' })).toEqual(story.slice(3));
    expect((await client.get(`/v1/jobs/${id}/events?after=${story.length}`)).status).toBe(204);
    expect(await client.job(id)).toEqual(story.at(-1)?.data);
  };
  await replay();
  const redis = redisClient(stack.redisUrl);
  await until(async () => (await redis.exists(`errand:log:${id}`)) === 0);
  await replay();
});
