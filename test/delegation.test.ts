import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, gate, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { after, call, DONE, HANG, sh } from './support/model.js';
import { Stack } from './support/stack.js';

const key = (name, limits) => ({ [name]: { secrets: [name], ...limits } });

let stack;
let client;
let single;

beforeAll(async () => {
  stack = await Stack.open({
    env: { ERRAND_MODEL: 'paid' },
    config: {
      models: { paid: { price: { input: 2, output: 10 } }, free: {} },
      keys: {
        ...key('single', { max_running: 1 }),
        ...key('capped', { tokens_per_day: 100, max_running: 1 }),
        ...key('dollars', { usd_per_day: 0.0005 }),
        ...key('billed'),
        ...key('hasty', { requests_per_minute: 3 }),
        ...key('narrow', { agents: ['default'], models: ['free'] }),
      },
    },
  });
  const agents = {
    lead: { tools: ['*', 'delegate'] },
    meek: { tools: ['delegate', 'sh', 'list_dir'], approvals: { sh: 'deny' } },
    bold: { yolo: true },
  };
  mkdirSync(join(stack.folder, 'agents'));
  for (const [name, agent] of Object.entries(agents))
    writeFileSync(join(stack.folder, `agents/${name}.yaml`), JSON.stringify(agent));
  ({ client } = await stack.serve());
  single = client.as('single');
});
afterAll(cleanUp);

const delegate = (...tasks) => ({
  calls: tasks.map((input) => ({ name: 'delegate', arguments: input })),
});
const task = (...turns) => ({ prompt: stack.model.play(...turns).prompt });
const resultsOf = async (caller, id) =>
  ofType(await caller.events(id), 'tool.ended').map(({ data }) => data);
const childrenOf = async (caller, { id }) =>
  (await caller.get('/v1/jobs?limit=100')).body.data
    .filter(({ parent }) => parent === id)
    .toReversed();

describe('delegation', () => {
  test('with one slot, children get their files and their parent gets their answers and changes', async () => {
    const files = ['src/a', 'src/b', 'private'].map((path) => ({ path, content: 'old\n' }));
    const tasks = [
      {
        ...task(sh('test ! -e private && echo one > src/a && rm src/b'), { text: 'First.' }),
        files: ['src'],
      },
      { ...task(sh('echo two > src/a; echo new > c'), { text: 'Second.' }), files: ['src/a'] },
    ];
    const job = await single.run({ ...task(delegate(...tasks), DONE), agent: 'lead', files });
    const [first, second] = await childrenOf(single, job);
    expect(job).toMatchObject({ status: 'completed', usage: { input_tokens: 600, usd: 0.0018 } });
    expect((await resultsOf(single, job.id)).map(({ output }) => output)).toEqual([
      `${first.id} completed.\n\nFirst.\n\nmodified: src/a\ndeleted: src/b`,
      expect.stringMatching(/Second\.\n\nadded: c\nconflict: /),
    ]);
    const paths = ['src/a', 'src/b', 'c', `src/a.${second.id}`];
    expect(await Promise.all(paths.map((path) => single.file(job.session, path)))).toEqual([
      'one\n',
      undefined,
      'new\n',
      'two\n',
    ]);
  });

  test('children run at once, and a cancel reaches them and their own', async () => {
    const hanging = [stack.model.play(HANG), stack.model.play(HANG)];
    const [one, two] = hanging.map(({ prompt }) => ({ prompt }));
    const job = await client.submit({ ...task(delegate(one, task(delegate(two)))), agent: 'lead' });
    await until(() => hanging.every(({ requests }) => requests.length > 0));
    expect(await client.job(job.id, '?wait=0.1')).toMatchObject({ status: 'waiting', actions: [] });
    expect(hanging[1].requests[0].tools.map((tool) => tool.function.name)).not.toContain(
      'delegate',
    );
    await client.cancel(job.id);
    const children = await childrenOf(client, job);
    const family = [job, ...children, ...(await childrenOf(client, children[1]))];
    const ended = await Promise.all(family.map(({ id }) => client.ended(id)));
    expect(ended.map(({ status }) => status)).toEqual([
      'cancelled',
      'cancelled',
      'cancelled',
      'cancelled',
    ]);
  });

  test('a child has no more rights than its parent', async () => {
    const child = {
      ...task(sh('true'), call('write_file', { path: 'a', content: '' }), call('list_dir'), DONE),
      agent: 'bold',
    };
    const job = await client.run({
      ...task(delegate(child, { prompt: 'Hi', agent: 'nobody' }), DONE),
      agent: 'meek',
    });
    const [{ id }] = await childrenOf(client, job);
    expect((await resultsOf(client, id)).map(({ status }) => status)).toEqual([
      'denied',
      'error',
      'ok',
    ]);
    expect((await resultsOf(client, job.id))[0].output).toContain('no agent "nobody"');
  });

  test("a child gets its share of what is left of the parent's budget", async () => {
    const endless = task(sh('date +%N'));
    const job = await client.run({
      ...task(delegate(endless, endless), DONE),
      agent: 'lead',
      limits: { tokens: 770 },
    });
    const spent = {
      error: { code: 'budget_exceeded', message: expect.stringContaining('of its 220') },
      steps: 2,
    };
    expect([job.status, await childrenOf(client, job)]).toMatchObject([
      'completed',
      [spent, spent],
    ]);
  });

  test('only an agent that names the tool can delegate', async () => {
    const job = await client.run(task(delegate({ prompt: 'Hi' }), DONE));
    expect((await resultsOf(client, job.id))[0].output).toContain('no tool named "delegate"');
  });
});

describe('money', () => {
  test('usage counts jobs and distillations by day and model, and outlives a deletion', async () => {
    const billed = client.as('billed');
    await billed.run({ ...task(sh('true'), DONE), session: 'bill' });
    await billed.run({ prompt: 'Hi', model: 'free' });
    await until(async () => (await billed.get('/v1/sessions/bill/memory')).body.summary);
    await billed.send('DELETE', '/v1/sessions/bill');
    const { data } = (await client.get('/v1/usage?key=billed')).body;
    const total = (model, field) =>
      data.filter((row) => row.model === model).reduce((sum, row) => sum + row[field], 0);
    expect(['jobs', 'input_tokens', 'output_tokens'].map((field) => total('paid', field))).toEqual([
      1, 300, 30,
    ]);
    expect(total('paid', 'usd')).toBeCloseTo(0.0009, 9);
    expect(data.find(({ model }) => model === 'free')).toMatchObject({
      day: expect.stringMatching(/^\d{4}-\d\d-\d\d$/),
      jobs: 1,
      usd: null,
    });
    expect((await billed.get('/v1/usage?from=2020-01-01&to=2020-01-31')).body.data).toEqual([]);
    expect((await billed.get('/v1/usage?from=2020-01-01')).status).toBe(400);
  });

  test('a spent cap fails queued jobs and refuses new ones', async () => {
    const capped = client.as('capped');
    const release = gate();
    const first = await capped.submit(task(after(release)));
    const queued = await capped.submit({ prompt: 'Hi' });
    release.open();
    expect([await capped.ended(first.id), await capped.ended(queued.id)]).toMatchObject([
      { status: 'completed' },
      { error: { code: 'quota_exceeded' }, steps: 0 },
    ]);
    expect(await capped.post('/v1/jobs', { prompt: 'Hi' })).toMatchObject({
      status: 429,
      body: { error: { code: 'quota_exceeded' } },
    });
  });

  test('a cap in dollars holds, and takes no model without a price', async () => {
    const statuses = [];
    for (const model of ['free', 'paid', 'paid', 'paid']) {
      statuses.push(
        (await client.as('dollars').post('/v1/jobs?wait=60', { prompt: 'Hi', model })).status,
      );
    }
    expect(statuses).toEqual([400, 200, 200, 429]);
  });

  test('a rate limit holds across processes, and never blocks a cancel', async () => {
    const [here, there] = [client, (await stack.api()).client].map((api) => api.as('hasty'));
    const job = await here.submit(task(HANG));
    const answers = [
      await there.get('/v1/jobs'),
      await here.get('/v1/jobs'),
      await there.get('/v1/jobs'),
    ];
    expect(answers).toMatchObject([
      { status: 200 },
      { status: 200 },
      { status: 429, body: { error: { code: 'rate_limited' } } },
    ]);
    expect(Number(answers[2].headers.get('retry-after'))).toBeGreaterThan(2);
    expect((await there.cancel(job.id)).id).toBe(job.id);
  });

  test('a key uses only its agents and models', async () => {
    const narrow = client.as('narrow');
    for (const field of [{ agent: 'lead' }, { model: 'paid' }]) {
      expect((await narrow.post('/v1/jobs', { prompt: 'Hi', ...field })).status).toBe(403);
    }
    expect((await narrow.run({ prompt: 'Hi' })).model).toBe('free');
    expect([
      (await narrow.get('/v1/agents')).body.data,
      (await narrow.get('/v1/models')).body.data,
    ]).toMatchObject([[{ name: 'default' }], [{ name: 'free' }]]);
  });
});
