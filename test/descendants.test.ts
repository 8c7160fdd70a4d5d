import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { cleanUp, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { call, DONE, sh } from './support/model.js';
import { startReceiver, WEBHOOK_ENV } from './support/receiver.js';
import { redisClient } from './support/redis.js';
import { Stack } from './support/stack.js';

let stack;
let client;
let worker;

beforeAll(async () => {
  stack = await Stack.open({ env: WEBHOOK_ENV });
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), 'tools: [sh, delegate]');
  ({ client } = await stack.api());
});
beforeEach(async () => {
  if (!worker?.alive) worker = await stack.worker();
});
afterAll(cleanUp);

const task = (...turns) => ({ prompt: stack.model.play(...turns, DONE).prompt });
const ofChildren = (events) =>
  events
    .filter(({ type }) => type.startsWith('child_action.'))
    .map(({ type, data }) => [type, data]);

/** A job, its child and its grandchild, all parked because the last asks for an approval. */
async function parkedFamily(request) {
  const turn = call('delegate', task(call('delegate', task(sh('echo a > marks')))));
  const { id } = await client.submit({
    ...task(turn),
    agent: 'lead',
    approvals: { sh: 'ask' },
    ...request,
  });
  const asked = await client.sees(id, 'child_action.required');
  const { parent } = await client.job(asked.data.job);
  return until(async () => {
    const family = await Promise.all([id, parent, asked.data.job].map((one) => client.job(one)));
    return family.every(({ status }) => status === 'waiting') && family;
  });
}

test("a grandchild's action shows above it, and is settled there with no worker up", async () => {
  const receiver = await startReceiver();
  const [top, middle, asker] = await parkedFamily({ webhook: receiver.url });
  const action = { ...asker.actions[0], job: asker.id };
  expect([top, middle, asker]).toMatchObject([
    { actions: [], child_actions: [action] },
    { actions: [], child_actions: [action] },
    { child_actions: [] },
  ]);
  const misplaced = await client.post(`/v1/jobs/${top.id}/actions/${action.id}`, {
    decision: 'allow',
  });
  expect(misplaced.status).toBe(404);
  expect(misplaced.body.error.message).toContain(asker.id);
  await until(() => receiver.deliveries[0]);

  await worker.kill();
  const waited = client.job(top.id, '?wait=80');
  await client.answer(asker, 0, 'allow');
  await client.sees(top.id, 'child_action.resolved');
  expect(await client.job(top.id)).toMatchObject({ status: 'waiting', child_actions: [] });

  worker = await stack.worker();
  expect(await waited).toMatchObject({ status: 'completed', child_actions: [] });
  for (const { id } of [top, middle]) {
    const events = await client.events(id);
    expect(ofType(events, 'action.required')).toEqual([]);
    expect(ofChildren(events)).toEqual([
      ['child_action.required', action],
      ['child_action.resolved', { id: action.id, job: asker.id, outcome: 'allowed' }],
    ]);
  }
  expect(await client.file(top.session, 'marks')).toBe('a\n');
  const delivered = () =>
    new Set(receiver.deliveries.map(({ event }) => `${event.job} ${event.type}`));
  await until(() => delivered().size > 1);
  expect([...delivered()]).toEqual([`${asker.id} action.required`, `${top.id} job.completed`]);
});

test('an action that expires is resolved above too', async () => {
  const turn = call('delegate', task(sh('true')));
  const request = { agent: 'lead', approvals: { sh: 'ask' }, limits: { action_seconds: 0.1 } };
  const { id } = await client.submit({ ...task(turn), ...request });
  expect(ofChildren(await client.events(id))).toMatchObject([
    ['child_action.required', { name: 'sh' }],
    ['child_action.resolved', { outcome: 'expired' }],
  ]);
});

test('a cancel resolves the actions below, and counts the usage of every generation', async () => {
  const [top, middle, asker] = await parkedFamily();
  // With no worker the children cannot end first, since they track changes.
  await worker.kill();
  await client.cancel(top.id);
  const events = await client.events(top.id);
  expect(ofChildren(events).at(-1)[1]).toMatchObject({ job: asker.id, outcome: 'cancelled' });
  expect(events.at(-1).data).toMatchObject({ status: 'cancelled', usage: { input_tokens: 300 } });

  worker = await stack.worker();
  const below = await Promise.all([middle, asker].map(({ id }) => client.ended(id)));
  expect(below.map(({ usage }) => usage.input_tokens)).toEqual([200, 100]);
  expect(await client.events(top.id)).toEqual(events);
});

test('a cancelled job whose patch needs a worker counts as queued until one ends it', async () => {
  const files = [{ path: 'a', content: 'old\n' }];
  const turns = [sh('echo new > a'), call('delegate', { prompt: 'Hi' })];
  const job = await client.run({
    ...task(...turns),
    agent: 'lead',
    approvals: { delegate: 'ask' },
    files,
  });
  await worker.kill();
  await client.cancel(job.id);
  await until(async () => (await client.job(job.id)).status === 'queued');
  expect(await redisClient(stack.redisUrl).hgetall('errand:counts')).toMatchObject({
    queued: '1',
    waiting: '0',
  });

  worker = await stack.worker();
  expect(await client.ended(job.id)).toMatchObject({
    status: 'cancelled',
    changes: [{ path: 'a' }],
  });
});

test.each([
  [
    'have ended',
    (family) => client.answer(family[2], 0, 'allow').then(() => client.ended(family[0].id)),
  ],
  ['are waiting', () => undefined],
])("deleting a session erases those of its jobs' descendants, which %s", async (_, prepare) => {
  const bystander = await client.run({ ...task(call('delegate', task())), agent: 'lead' });
  const family = await parkedFamily();
  await prepare(family);
  await client.send('DELETE', `/v1/sessions/${family[0].session}`);
  for (const { session } of family) {
    expect((await client.get(`/v1/sessions/${session}/files`)).status).toBe(404);
    await until(() => !stack.sessionFolder(session));
  }
  const other = (await client.get('/v1/jobs')).body.data.find(
    ({ parent }) => parent === bystander.id,
  );
  expect((await client.get(`/v1/sessions/${other.session}`)).status).toBe(200);
});
