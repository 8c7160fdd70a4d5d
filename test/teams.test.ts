// Keys that act for each other, keys that come and go while the service runs, and approvers.
import { randomUUID } from 'node:crypto';
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import { Client as Sdk } from '#client';
import { CLIENT, LOCAL, SERVICE } from './conformance/implementations.js';
import { cleanUp, onCleanup, until } from './support/basics.js';
import { collect, ofType, readEventStream } from './support/client.js';
import { call, DONE, HANG, sh } from './support/model.js';
import { startReceiver, WEBHOOK_ENV } from './support/receiver.js';
import { Stack } from './support/stack.js';

const keyWith = (name, settings = {}) => [name, { secrets: [name], ...settings }];
const CONFIG = {
  models: { paid: { price: { input: 2, output: 10 } } },
  keys: Object.fromEntries([
    ...['auditor', 'demoted', 'rotated'].map((name) => keyWith(name, { admin: true })),
    ...['bot', 'lead', 'other', 'leaver', 'dropped'].map((name) => keyWith(name)),
  ]),
};
const AGENTS = {
  guarded: { tools: ['*', 'delegate'], approvals: { sh: 'ask' }, approvers: ['lead'] },
  foreman: { tools: ['*', 'delegate'] },
};
const HOOK_SECRET = `whsec_${Buffer.from('the secret of a stored key').toString('base64')}`;

const refusal = (status, code) => ({ status, body: { error: { code } } });
const FORBIDDEN = refusal(403, 'forbidden');
const CONFLICT = refusal(409, 'conflict');
const UNAUTHORIZED = refusal(401, 'unauthorized');

let stack, api, admin, elsewhere, auditor, bot, lead, other, redis;

beforeAll(async () => {
  stack = await Stack.open({ env: { ...WEBHOOK_ENV, ERRAND_MODEL: 'paid' }, config: CONFIG });
  mkdirSync(join(stack.folder, 'agents'));
  for (const [name, agent] of Object.entries(AGENTS))
    writeFileSync(join(stack.folder, `agents/${name}.yaml`), JSON.stringify(agent));
  // Keys are made in a process that runs no job, and used in the other.
  [{ client: admin, process: api }, { client: elsewhere }] = await Promise.all([
    stack.api(),
    stack.serve(),
  ]);
  [auditor, bot, lead, other] = ['auditor', 'bot', 'lead', 'other'].map((key) => elsewhere.as(key));
  redis = new Redis(stack.redisUrl);
  onCleanup(() => redis.disconnect());
});
afterAll(cleanUp);

const play = (...turns) => stack.model.play(...turns).prompt;
const revoke = (name, by = admin) => by.send('DELETE', `/v1/keys/${name}`);
const readJob = (id) => admin.job(id, '?key=*&wait=60&until=ended');
const errand = (command, secret = admin.secret) =>
  stack.start(command, { ERRAND_URL: admin.url, ERRAND_API_KEY: secret }).outcome();
const save = (config) => writeFileSync(join(stack.folder, 'errand.yaml'), JSON.stringify(config));

async function makeKey(name, settings = {}) {
  const { status, body } = await admin.post('/v1/keys', { name, ...settings });
  expect(status).toBe(201);
  return elsewhere.as(body.secret);
}

function answer(client, { id, actions }, decision, key) {
  const query = key ? `?key=${key}` : '';
  return client.post(`/v1/jobs/${id}/actions/${actions[0].id}${query}`, { decision });
}

describe('acting for another key', () => {
  test('a manager may change its things, an admin may only read them, and any other key neither', async () => {
    const job = await bot.run({ prompt: play(sh('true'), DONE), approvals: { sh: 'ask' } });
    const session = `/v1/sessions/${job.session}`;
    const changes = [
      ['POST', '/v1/jobs', { prompt: 'Hello.' }],
      ['POST', '/v1/sessions', {}],
      ['POST', `/v1/jobs/${job.id}/token`],
      ['PUT', `${session}/files/a`, 'a'],
      ['DELETE', `${session}/files/a`],
      ['POST', `${session}/memory`],
      ['POST', `/v1/jobs/${job.id}/actions/${job.actions[0].id}`, { decision: 'reject' }],
      ['POST', `/v1/jobs/${job.id}/cancel`],
      ['DELETE', session],
    ] as const;
    for (const [method, path, body] of changes) {
      for (const client of [other, auditor])
        expect(await client.send(method, `${path}?key=bot`, body)).toMatchObject(FORBIDDEN);
      expect([path, (await admin.send(method, `${path}?key=bot`, body)).status < 300]).toEqual([
        path,
        true,
      ]);
    }
  });

  test('every route refuses a plain key, and all that change something an admin and an approver', async () => {
    const { id, session, actions } = await bot.run({ prompt: play(sh('true')), agent: 'guarded' });
    // Some routes check their body first.
    const bodies = {
      '/v1/jobs': { prompt: 'Hello.' },
      '/v1/jobs/{id}/messages': { text: 'Hello.' },
      '/v1/jobs/{id}/actions/{action}': { decision: 'allow' },
      '/v1/keys': { name: 'mine' },
      '/v1/schedules': { name: 'mine', cron: '0 0 1 1 *', job: { prompt: 'Hello.' } },
    };
    const values = { id, action: actions[0].id, name: session, path: 'a' };
    const { paths } = (await admin.get('/openapi.json')).body;
    // Signing in and out reads no ?key=, and touches nothing of any key's.
    const routes = Object.keys(paths)
      .filter((path) => path.startsWith('/v1/') && path !== '/v1/login')
      .flatMap((path) => Object.keys(paths[path]).map((method) => [method.toUpperCase(), path]));
    async function listOpenTo(client, key, some = routes) {
      const open = [];
      for (const [method, path] of some) {
        const url = `${path.replaceAll(/{(\w+)}/g, (_, name) => values[name])}?key=${key}`;
        const body = method === 'GET' ? undefined : JSON.stringify(bodies[path] ?? {});
        const response = await client.fetch(url, { method, body });
        await response.body?.cancel();
        if (response.status !== 403) open.push(`${method} ${path}`);
      }
      return open.toSorted((a, b) => a.localeCompare(b));
    }

    expect(await listOpenTo(other, 'bot')).toEqual([]);
    expect(await listOpenTo(other, '*')).toEqual([]);
    const changes = routes.filter(([method]) => method !== 'GET');
    expect(await listOpenTo(auditor, 'bot', changes)).toEqual([]);
    expect(await listOpenTo(lead, 'bot')).toEqual([
      'GET /v1/jobs',
      'GET /v1/jobs/{id}',
      'GET /v1/jobs/{id}/diff',
      'GET /v1/jobs/{id}/events',
      'GET /v1/jobs/{id}/request',
      'POST /v1/jobs/{id}/actions/{action}',
    ]);
    await bot.cancel(id);
  });

  test('a feed ends when its key loses the secret or the right that opened it', async () => {
    const open = (name) => admin.as(name).fetch('/v1/events?key=*');
    const feeds = [await open('demoted'), await open('rotated')];
    const edited = [keyWith('demoted'), keyWith('rotated', { admin: true, secrets: ['new'] })];
    save({ ...CONFIG, keys: { ...CONFIG.keys, ...Object.fromEntries(edited) } });
    expect([(await open('demoted')).status, (await open('rotated')).status]).toEqual([403, 401]);
    for (const feed of feeds) expect(await feed.text()).toMatch(/^id: /);
  });

  test("a manager's job for a key is that key's, and meets that key's limits", async () => {
    await makeKey('narrow', { agents: ['foreman'] });
    const post = (agent, key = 'narrow') =>
      admin.post(`/v1/jobs?key=${key}`, { prompt: 'Hello.', agent });
    expect(await post('default')).toMatchObject(FORBIDDEN);
    expect(await admin.get('/v1/agents/default?key=narrow')).toMatchObject({ status: 404 });
    expect(await admin.get('/v1/agents/foreman?key=narrow')).toMatchObject({ status: 200 });
    expect((await post('foreman')).body).toMatchObject({ key: 'narrow' });
    expect(await post('foreman', 'nobody')).toMatchObject(refusal(404, 'not_found'));
    expect(await post('foreman', '*')).toMatchObject(refusal(400, 'invalid_request'));
  });

  test('a job says who cancelled it, whether it was running, queued or in a deleted session', async () => {
    const running = await bot.submit({ prompt: play(HANG), session: 'line' });
    const [queued, doomed] = [
      await bot.submit({ prompt: play(HANG), session: 'line' }),
      await bot.submit({ prompt: play(HANG), session: 'line' }),
    ];
    await bot.sees(running.id, 'text.delta');
    await bot.cancel(queued.id);
    await admin.post(`/v1/jobs/${running.id}/cancel?key=*`);
    expect((await readJob(queued.id)).cancelled_by).toBe('bot');
    expect((await readJob(running.id)).cancelled_by).toBe('admin');
    await admin.send('DELETE', '/v1/sessions/line?key=bot');
    expect((await readJob(doomed.id)).cancelled_by).toBe('admin');
  });

  test("a manager's token reads another key's events", async () => {
    const { id } = await bot.run({ prompt: 'Hello.' });
    const { body } = await admin.post(`/v1/jobs/${id}/token?key=bot`);
    const events = await collect(readEventStream(await fetch(body.events_url)));
    expect(events.at(-1)).toMatchObject({ type: 'job.completed', job: id });
  });
});

describe('making keys', () => {
  test('only a manager makes, lists or revokes them, and only an admin reads the status', async () => {
    for (const client of [other, auditor]) {
      expect(await client.post('/v1/keys', { name: 'mine' })).toMatchObject(FORBIDDEN);
      expect(await client.get('/v1/keys')).toMatchObject(FORBIDDEN);
      expect(await revoke('bot', client)).toMatchObject(FORBIDDEN);
    }
    expect(await other.get('/v1/status')).toMatchObject(FORBIDDEN);
    expect(await other.get('/v1/config')).toMatchObject(FORBIDDEN);
    expect((await auditor.get('/v1/config')).body.providers).toHaveLength(1);
    expect(await other.get('/v1/agents/default?key=bot')).toMatchObject(FORBIDDEN);
    expect(await other.get('/v1/me?key=bot')).toMatchObject(FORBIDDEN);
    expect((await auditor.get('/v1/me?key=bot')).body).toMatchObject({ name: 'bot' });
    expect((await auditor.get('/v1/status')).body).toMatchObject({
      workers: [{ slots: 64 }],
      providers: [{ name: 'default', down: false }],
      redis: { ready: true },
      disk: { low: false },
      config_error: null,
    });
  });

  test('a new key works at once in another process, with its limits, and only its digest is stored', async () => {
    const receiver = await startReceiver(HOOK_SECRET);
    const limits = { tokens_per_day: 1000, usd_per_day: 1, requests_per_minute: 50, disk_mb: 10 };
    const fresh = await makeKey('fresh', { ...limits, webhook_secret: HOOK_SECRET });
    const { usage } = await fresh.run({ prompt: 'Hello.', webhook: receiver.url });
    await until(() => receiver.deliveries.length === 1);

    expect((await fresh.get('/v1/me')).body).toMatchObject({
      name: 'fresh',
      admin: false,
      limits,
      remaining: {
        tokens_per_day: 1000 - usage.input_tokens - usage.output_tokens,
        usd_per_day: expect.closeTo(1 - usage.usd, 9),
        requests_per_minute: 48,
        disk_mb: 9,
      },
    });
    expect((await elsewhere.get('/metrics')).text).toContain(
      `errand_cost_usd_total{key="fresh"} ${usage.usd}\n`,
    );
    const { text, body } = await admin.get('/v1/keys');
    expect(body.data).toContainEqual(
      expect.objectContaining({ name: 'fresh', source: 'api', created_by: 'admin', ...limits }),
    );
    expect(text).not.toMatch(/secret|sha256/);
    expect((await redis.lrange('errand:key-log', 0, -1)).join()).not.toContain(fresh.secret);
  });

  test.each([
    [{ name: 'a b' }, 'name'],
    [{ name: 'x', secrets: ['mine'] }, 'secrets'],
    [{ name: 'x', max_running: 0 }, 'max_running'],
    [{ name: 'x', manage: true, admin: false }, 'manage'],
    [{ name: 'x', webhook_secret: 'short' }, 'webhook_secret[0]'],
  ])('%j is refused for its %s', async (request, param) => {
    const { status, body } = await admin.post('/v1/keys', request);
    expect([status, body.error.param]).toEqual([400, param]);
  });

  test('of requests for one name, in any case and in any process, one wins', async () => {
    const post = (name, at) => [admin, elsewhere][at % 2].post('/v1/keys', { name });
    const answers = await Promise.all(['twin', 'twin', 'Twin', 'TWIN', 'BOT'].map(post));
    expect(answers.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([
      201, 409, 409, 409, 409,
    ]);
  });

  test('a repeated request gives the same key, and both secrets work', async () => {
    const post = (name) => admin.post('/v1/keys', { name }, { 'Idempotency-Key': 'once' });
    const [first, second] = [await post('patient'), await post('patient')];
    expect({ ...second.body, secret: '' }).toEqual({ ...first.body, secret: '' });
    for (const { body } of [first, second])
      expect((await elsewhere.as(body.secret).get('/v1/me')).body.name).toBe('patient');
    expect(await post('another')).toMatchObject(CONFLICT);

    save({ ...CONFIG, keys: { ...CONFIG.keys, patient: { secrets: ['patient'] } } });
    expect(await post('patient')).toMatchObject(CONFLICT);
  });
});

describe('revoking', () => {
  test('stops the secret, the jobs, the streams and the tokens, and leaves the data to read', async () => {
    const gone = await makeKey('gone', { max_running: 1 });
    const waiting = await gone.run({ prompt: play(sh('true')), approvals: { sh: 'ask' } });
    const running = await gone.submit({ prompt: play(HANG) });
    await gone.sees(running.id, 'text.delta');
    const backlog = stack.model.play(DONE);
    const queued = await Promise.all(
      Array.from({ length: 40 }, () => gone.submit({ prompt: backlog.prompt })),
    );
    const later = await gone.submit({
      prompt: backlog.prompt,
      start_at: new Date(Date.now() + 3_600_000),
    });
    await gone.post('/v1/schedules', { name: 'yearly', cron: '0 0 1 6 *', job: { prompt: 'Hi.' } });
    const { events_url } = (await gone.post(`/v1/jobs/${running.id}/token`)).body;

    expect((await revoke('gone')).body).toMatchObject({ name: 'gone', revoked_by: 'admin' });
    expect(await gone.get('/v1/agents')).toMatchObject(UNAUTHORIZED);
    expect((await fetch(events_url)).status).toBe(401);
    for (const { id } of [waiting, running, later, ...queued])
      expect(await readJob(id)).toMatchObject({ status: 'cancelled', cancelled_by: 'admin' });
    expect(backlog.requests).toEqual([]);
    expect((await admin.get('/v1/schedules/yearly?key=gone')).body.paused).toBe(true);
    expect(await admin.post('/v1/keys', { name: 'gone' })).toMatchObject(CONFLICT);
    expect((await admin.get('/v1/keys')).text).not.toContain('"gone"');
    expect((await admin.get('/v1/keys?revoked=true')).body.data).toMatchObject([{ name: 'gone' }]);
    expect((await revoke('gone')).status).toBe(200);
    expect(await revoke('never-made')).toMatchObject(refusal(404, 'not_found'));
  });

  test("ends a key's streams of others' jobs, and a request whose body is still to come", async () => {
    const deputy = await makeKey('deputy', { manage: true });
    const { id } = await bot.submit({ prompt: play(HANG) });
    const stream = await deputy.fetch(`/v1/jobs/${id}/events?key=bot`);
    const feed = await deputy.fetch('/v1/events?key=*');
    const body = new ReadableStream({ start: (sent) => sent.enqueue(Buffer.from('{"name":')) });
    const slow = deputy.fetch('/v1/keys', { method: 'POST', body, duplex: 'half' }).then(
      ({ status }) => status,
      () => 'cut',
    );
    await deputy.get('/v1/me');

    await revoke('deputy');
    for (const ended of [stream, feed]) expect(await ended.text()).not.toContain('cancelled');
    expect(['cut', 401]).toContain(await slow);
    expect((await bot.cancel(id)).cancelled_by).toBe('bot');
  });

  test('holds for a key from the config, and a frozen process knows it when it wakes', async () => {
    api.signal('SIGSTOP');
    await revoke('leaver', elsewhere).finally(() => api.signal('SIGCONT'));
    expect(await admin.as('leaver').get('/v1/agents')).toMatchObject(UNAUTHORIZED);
  });

  test('is finished by another process, if the one that began it has died', async () => {
    const orphan = await makeKey('orphan');
    const { id } = await orphan.run({ prompt: play(sh('true')), approvals: { sh: 'ask' } });
    // This is what the script leaves for a caller that never acts on its reply.
    await redis.hset('errand:revoked', 'orphan', 'admin');
    await redis.zadd('errand:due', 0, 'revoke:orphan:');
    expect(await readJob(id)).toMatchObject({ status: 'cancelled', cancelled_by: 'admin' });
    expect(await orphan.post('/v1/jobs', { prompt: 'Hello.' })).toMatchObject(UNAUTHORIZED);
    await until(async () => (await redis.zscore('errand:due', 'revoke:orphan:')) === null);
  });

  test('a manager may revoke itself, but not the last one', async () => {
    const brief = await makeKey('brief', { manage: true });
    expect((await revoke('brief', brief)).body).toMatchObject({ revoked_by: 'brief' });
    expect(await revoke('admin')).toMatchObject(CONFLICT);
  });

  test('a key that leaves the config with a typo beside it is loudly still there', async () => {
    const dropped = admin.as('dropped');
    const { id } = await dropped.submit({ prompt: play(HANG) });
    const { dropped: _, ...keys } = CONFIG.keys;

    save({ ...CONFIG, keys, retenton: '1d' });
    expect((await dropped.get('/v1/me')).status).toBe(200);
    const [keyList, status] = await Promise.all([errand('key list'), errand('status')]);
    for (const { stderr } of [keyList, status]) expect(stderr).toMatch(/not in force.*retenton/);
    expect(status.stdout).toMatch(
      /^workers +\S+ \(\d+ slots\)\njobs +\d+ queued, .*\nredis +ready/s,
    );
    await api.prints(/STILL WORKS/);
    expect((await admin.get('/metrics')).text).toContain('{condition="config_broken"} 1');

    save({ ...CONFIG, keys });
    expect(await dropped.get('/v1/me')).toMatchObject(UNAUTHORIZED);
    expect((await admin.get('/v1/status')).body.config_error).toBeNull();
    expect(await admin.post('/v1/keys', { name: 'dropped' })).toMatchObject(CONFLICT);
    await revoke('dropped');
    expect(await readJob(id)).toMatchObject({ status: 'cancelled' });
  });
});

describe('approvers', () => {
  const guarded = (fields) =>
    bot.run({ prompt: play(sh('true'), DONE), agent: 'guarded', ...fields });

  test("answer an agent's approvals, which its own key and a manager may not", async () => {
    const receiver = await startReceiver();
    const job = await guarded({
      session: 'deploy',
      metadata: { ticket: '7' },
      webhook: receiver.url,
    });
    expect((await until(() => receiver.deliveries[0])).body).toMatchObject({
      type: 'action.required',
      key: 'bot',
      session: 'deploy',
      metadata: { ticket: '7' },
    });

    expect(await answer(bot, job, 'allow')).toMatchObject(FORBIDDEN);
    expect((await bot.post('/api/confirm?session=deploy', 'true')).status).toBe(403);
    for (const client of [admin, auditor, other])
      expect(await answer(client, job, 'allow', 'bot')).toMatchObject(FORBIDDEN);
    expect((await answer(lead, job, 'allow', 'bot')).status).toBe(200);
    const sdk = new Sdk({ url: lead.url, key: lead.secret }).forKey('*');
    const events = await collect(sdk.jobs.events(job.id));
    expect(ofType(events, 'action.resolved')).toMatchObject([{ data: { by: 'lead' } }]);
    expect(events.at(-1).type).toBe('job.completed');
  });

  test('have no other right over that key', async () => {
    const plain = await bot.run({ prompt: play(sh('true')), approvals: { sh: 'ask' } });
    const tool = await guarded({
      prompt: play(call('look_up')),
      caller_tools: [{ name: 'look_up', description: 'Looks a word up.' }],
    });
    for (const path of [`jobs/${plain.id}`, 'jobs/job_0', `sessions/${tool.session}`, 'usage'])
      expect(await lead.get(`/v1/${path}?key=bot`)).toMatchObject(FORBIDDEN);
    const listed = (await lead.get('/v1/jobs?key=*&status=waiting')).body.data;
    expect(listed.map(({ id }) => id)).toEqual([tool.id]);
    expect(await other.get('/v1/jobs?key=*')).toMatchObject(FORBIDDEN);
    expect(await lead.get('/v1/events?key=bot')).toMatchObject(FORBIDDEN);
    expect(await answer(lead, plain, 'allow', 'bot')).toMatchObject(FORBIDDEN);
    expect(await lead.post(`/v1/jobs/${tool.id}/cancel?key=bot`)).toMatchObject(FORBIDDEN);
    const output = `/v1/jobs/${tool.id}/actions/${tool.actions[0].id}`;
    expect(await lead.post(`${output}?key=bot`, { output: 'x' })).toMatchObject(FORBIDDEN);
    expect((await bot.post(output, { output: 'x' })).status).toBe(200);
    await Promise.all([bot.cancel(plain.id), bot.cancel(tool.id)]);
  });

  test.each([
    ['guarded', 'default'],
    ['foreman', 'guarded'],
  ])('hold when %s delegates to %s', async (agent, childAgent) => {
    const delegate = call('delegate', { prompt: play(sh('true'), DONE), agent: childAgent });
    const parent = await bot.submit({ prompt: play(delegate, DONE), agent });
    const { data: action } = await bot.sees(parent.id, 'child_action.required');
    const child = await lead.job(action.job, '?key=bot');
    expect(await answer(bot, child, 'allow')).toMatchObject(FORBIDDEN);
    expect((await answer(lead, child, 'allow', '*')).status).toBe(200);
    expect((await bot.ended(parent.id)).status).toBe('completed');
  });

  test('give the only standing answers that count', async () => {
    const session = 'shared';
    const own = await guarded({ session, agent: 'default', approvals: { sh: 'ask' } });
    await answer(bot, own, 'allow_always');
    const asked = await guarded({ session });
    expect(asked.status).toBe('waiting');
    await answer(lead, asked, 'allow_always', 'bot');
    expect((await guarded({ session })).status).toBe('completed');
  });

  test.each([
    ['guarded', 'guarded', 400],
    ['guarded', 'foreman', 400],
    ['foreman', 'foreman', 200],
  ])(
    "while %s's file is away, the own key's answer to a job of %s gets %d",
    async (away, agent, expected) => {
      const prompt = play(sh('true'), DONE);
      const isChild = agent !== away;
      const { id } = await bot.submit({
        prompt: isChild ? play(call('delegate', { prompt, agent: away })) : prompt,
        agent,
        approvals: { sh: 'ask' },
      });
      const { data } = await bot.sees(id, isChild ? 'child_action.required' : 'action.required');
      const file = join(stack.folder, `agents/${away}.yaml`);
      renameSync(file, `${file}.away`);
      const { status } = await answer(bot, { id: data.job ?? id, actions: [data] }, 'allow');
      renameSync(`${file}.away`, file);
      expect(status).toBe(expected);
      await bot.cancel(id);
    },
  );

  test('errand run waits for one, who answers with errand approve', async () => {
    stack.model.playFor('Deploy.', sh('echo \u001B[2Jdeploy'), DONE);
    const env = { ERRAND_URL: admin.url, ERRAND_API_KEY: 'bot' };
    const run = stack.start('run --agent guarded --yes Deploy.', env);
    await run.prints(/stays open. Only lead may answer/);
    const [{ stdout }, own] = await Promise.all([
      errand('approve --key *', 'lead'),
      errand('approve job_0', 'lead'),
    ]);
    expect(own.stderr).toContain("no such job. For other keys' jobs, add --key '*'");
    const [, ids] =
      /^(job_\w+ \S+): sh, for the key bot\n {2}cmd: echo \\u\{1b\}\[2Jdeploy\n$/.exec(stdout);
    expect(await errand(`approve ${ids} --key bot`, 'lead')).toMatchObject({ code: 0 });
    await run.prints(/lead allowed sh: echo/);
    expect(await run.exited).toBe(0);
  });
});

describe('through Errand', () => {
  test.each([SERVICE, CLIENT, LOCAL])(
    '$name tells whose its jobs are, and who cancelled one',
    async ({ open }) => {
      const caller = await open(stack, admin.url);
      const { name } = await caller.me();
      const { id } = await caller.jobs.create({ prompt: play(HANG), session: randomUUID() });
      await caller.forKey('*').jobs.cancel(id);
      const job = await caller.forKey(name).jobs.wait(id);
      expect(job).toMatchObject({ key: name, status: 'cancelled', cancelled_by: name });
    },
  );

  describe.each([SERVICE, CLIENT])('$name', ({ open }) => {
    test('makes a key, acts for it and revokes it', async () => {
      const caller = await open(stack, admin.url);
      const name = randomUUID();
      const { secret, ...key } = await caller.keys.create({ name, max_running: 2 });
      expect([secret, key.created_by]).toEqual([expect.stringMatching(/^errand_/), 'admin']);
      expect(await collect(caller.keys.list())).toContainEqual(key);
      await expect(caller.keys.create({ name })).rejects.toMatchObject({
        code: 'conflict',
        param: 'name',
      });

      const theirs = caller.forKey(name);
      expect(await theirs.me()).toMatchObject({ name, remaining: { max_running: 2 } });
      const { id } = await theirs.jobs.create({ prompt: play(HANG) });
      await expect(caller.jobs.get(id)).rejects.toMatchObject({ code: 'not_found' });

      const revoked = await caller.keys.revoke(name);
      expect(await collect(caller.keys.list({ revoked: true }))).toContainEqual(revoked);
      expect((await theirs.jobs.wait(id)).status).toBe('cancelled');
      await expect(theirs.sessions.create()).rejects.toMatchObject({
        code: 'not_found',
        param: 'key',
      });
      expect((await caller.status()).workers).toHaveLength(1);
    });
  });

  test('a local folder refuses by name what needs keys', async () => {
    const local = await LOCAL.open(stack, admin.url);
    for (const [param, attempt] of Object.entries({
      keys: () => local.keys.create({ name: 'ci' }),
      status: () => local.status(),
      key: async () => local.forKey('ci'),
      approvers: () => local.jobs.create({ prompt: 'Hello.', agent: 'guarded' }),
    })) {
      await expect(attempt()).rejects.toMatchObject({ code: 'unsupported', param });
    }
  });
});
