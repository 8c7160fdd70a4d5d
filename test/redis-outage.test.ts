import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { cleanUp, gate, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { signIn } from './support/login.js';
import { after, DONE, HANG, sh } from './support/model.js';
import { LocalRedis, redisClient } from './support/redis.js';
import { SECRET, Stack } from './support/stack.js';

afterEach(cleanUp);

describe('Redis away', () => {
  let options;
  let redis;
  let stack;
  let client;

  async function expectRefusals(request, headers) {
    const refused = await client.post('/v1/jobs', request, headers);
    expect(refused).toMatchObject({ status: 503, body: { error: { code: 'unavailable' } } });
    expect(refused.headers.get('retry-after')).toBe('2');
    expect((await client.get('/readyz')).status).toBe(503);
    expect((await client.get('/healthz')).status).toBe(200);
  }
  const ready = () => until(async () => (await client.get('/readyz')).status === 200);

  async function bringUp() {
    await redis.start();
    await ready();
  }

  /** A reply that never ends. The worker hangs up on it when its lease on the job has run out. */
  function endlessReply() {
    const hungUp = gate();
    const turn = (request, stream) => {
      stream.response.on('close', hungUp.open);
      return HANG(request, stream);
    };
    return { turn, hungUp: hungUp.opened };
  }

  /** Runs Redis where the service cannot find it, until the locks on jobs have expired. */
  async function expireLocks() {
    options.push('--unixsocket', `${redis.url}.2`);
    await redis.start();
    const hidden = redisClient(`${redis.url}.2`);
    await until(async () => (await hidden.keys('errand:bull:jobs:*:lock')).length === 0);
    await redis.process.kill();
    options.length = 0;
  }

  beforeEach(async () => {
    options = [];
    redis = new LocalRedis(options);
    stack = await Stack.open({ redisUrl: redis.url });
    [{ client }] = await Promise.all([stack.api(), stack.worker({ ERRAND_LEASE_SECONDS: '1.5' })]);
  });

  test('at boot: submissions get 503 until it comes', async () => {
    await expectRefusals({ prompt: 'Early.' });
    await bringUp();
    expect(await client.run({ prompt: 'In time.' })).toMatchObject({ status: 'completed' });
    expect((await client.get('/v1/jobs')).body.data).toHaveLength(1);
  });

  test('frozen: a submission gets 503, and its retry makes no second job', async () => {
    await bringUp();
    const request = { prompt: 'Once.', session: 'frozen' };
    const once = { 'Idempotency-Key': 'frozen' };
    redis.process.signal('SIGSTOP');
    await expectRefusals(request, once);
    redis.process.signal('SIGCONT');
    await ready();
    expect((await client.post('/v1/jobs?wait=60', request, once)).body.status).toBe('completed');
    expect((await client.get('/v1/jobs?session=frozen')).body.data).toHaveLength(1);
  });

  test('killed: no call starts meanwhile, and the job, its reader and a login carry on', async () => {
    await bringUp();
    const reply = gate();
    const { prompt, requests } = stack.model.play(after(reply, sh('echo a >> marks')), DONE);
    const job = await client.submit({ prompt });
    const live = client.events(job.id);
    await until(() => requests[0]);
    await client.sees(job.id, 'step.started');
    const endless = endlessReply();
    const neighbour = stack.model.play(endless.turn);
    await client.submit({ prompt: neighbour.prompt });
    await until(() => neighbour.requests[0]);

    const { headers } = await signIn(client.url, { key: SECRET });
    const askAsPage = async () => (await fetch(`${client.url}/v1/me`, { headers })).status;

    await redis.process.kill();
    reply.open();
    await expectRefusals({ prompt: 'Refused.' });
    // A 401 would send the console to its sign-in screen.
    expect(await askAsPage()).toBe(503);
    await endless.hungUp;
    expect(existsSync(join(stack.sessionFolder(job.session), 'workspace/marks'))).toBe(false);
    await redis.start();

    const events = await live;
    await ready();
    expect(await askAsPage()).toBe(200);
    expect(events.at(-1).type).toBe('job.completed');
    expect(events.map(({ id }) => id)).toEqual(events.map((_, index) => index + 1));
    expect(ofType(events, 'model.replied')).toHaveLength(2);
    expect(await client.events(job.id)).toEqual(events);
  });

  test('three outages that outlast every lock are no strikes', async () => {
    await bringUp();
    const replies = [endlessReply(), endlessReply(), endlessReply()];
    const { prompt, requests } = stack.model.play((request, stream) =>
      requests.length > replies.length ? DONE : replies[requests.length - 1].turn(request, stream),
    );
    const job = await client.submit({ prompt });
    for (const [outage, { hungUp }] of replies.entries()) {
      await until(() => requests[outage]);
      await redis.process.kill();
      await hungUp;
      await expireLocks();
      await redis.start();
    }
    await ready();
    expect(await client.ended(job.id)).toMatchObject({ status: 'completed' });
  });
});

describe('Redis settings', () => {
  async function warningsWith(options) {
    const redis = await new LocalRedis(options).start();
    const worker = await (await Stack.open({ redisUrl: redis.url })).worker();
    return worker
      .logs()
      .map(({ msg }) => msg)
      .filter((message) => /^Redis (has|did not)/.test(message));
  }

  test('each one that breaks a promise gets a warning, and the right ones none', async () => {
    const careless = '--appendonly no --appendfsync everysec --maxmemory-policy volatile-lru';
    const [none, some, hidden] = await Promise.all([
      warningsWith([]),
      warningsWith([...careless.split(' '), '--no-appendfsync-on-rewrite', 'yes']),
      warningsWith(['--rename-command', 'CONFIG', '']),
    ]);
    expect(none).toEqual([]);
    expect(some.map((warning) => /Set (.*)\.$/.exec(warning)[1])).toEqual([
      'appendonly yes',
      'appendfsync always',
      'no-appendfsync-on-rewrite no',
      'maxmemory-policy noeviction',
    ]);
    expect(hidden).toEqual([expect.stringMatching(/did not show its settings.*noeviction/)]);
  });

  test("errand's own Redis has the right ones; when it is full, only new work is refused", async () => {
    const stack = await Stack.open({ redisUrl: '' });
    const { client, process } = await stack.serve();
    expect(process.stderr).not.toMatch(/Redis (has|did not)/);
    const reply = gate();
    const { prompt, requests } = stack.model.play(after(reply));
    const job = await client.submit({ prompt });
    await until(() => requests[0]);

    const redis = redisClient(join(stack.data, 'redis/redis.sock'));
    await redis.config('SET', 'maxmemory', '1');
    const refused = await client.post('/v1/jobs', { prompt: 'No room.' });
    expect(refused.status).toBe(503);
    expect(refused.body.error.message).toMatch(/maxmemory/);
    reply.open();
    expect((await client.get('/readyz')).status).toBe(200);
    expect(await client.ended(job.id)).toMatchObject({ status: 'completed' });
    await process.kill('SIGTERM');
  });
});
