import { readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { listTree } from '../libs/sandbox/groups/procfs.js';
import { kill } from '../libs/sandbox/spawner/signals.js';
import { unlessChanged } from '../libs/workspace/disk/scan.js';
import { cleanUp, processesWith, uniqueSleep, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { DONE, sh } from './support/model.js';
import { mountSmallDisk } from './support/small-disk.js';
import { Stack } from './support/stack.js';

afterAll(cleanUp);

/** A process may have ended since it was listed. */
const commandLine = (pid) => unlessChanged(() => readFileSync(`/proc/${pid}/cmdline`, 'utf8'));
const pidsBelow = ({ pid }) => listTree(pid).map((member) => member.pid);
const dataOf = (events, type) => ofType(events, type).map(({ data }) => data);

/** Starts three jobs, and resolves when one is in its set-up, one in a call and one in its check. */
async function startBusyJobs({ model }, client) {
  const sleep = uniqueSleep();
  const command = `echo ran >> marks; [ $(wc -l < marks) = 2 ] || ${sleep}`;
  const jobs = await Promise.all([
    client.submit({ prompt: model.play(DONE).prompt, setup: { command } }),
    client.submit({ prompt: model.play(sh(command), DONE).prompt }),
    client.submit({ prompt: model.play(DONE).prompt, check: { command } }),
  ]);
  const isSleeping = (pid) => commandLine(pid)?.startsWith('sleep');
  await until(() => processesWith(sleep).filter(isSleeping).length === jobs.length);
  return { jobs, sleep };
}

async function expectNothingLost(client, { jobs, sleep }) {
  const [setUp, called, checked] = await Promise.all(jobs.map(({ id }) => client.events(id)));
  expect([setUp, called, checked].map((events) => events.at(-1).type)).toEqual(
    jobs.map(() => 'job.completed'),
  );
  expect(dataOf(setUp, 'setup.ended')).toMatchObject([{ passed: true }]);
  expect(dataOf(called, 'tool.ended')).toMatchObject([{ status: 'interrupted' }]);
  expect(await client.file(jobs[1].session, 'marks')).toBe('ran\n');
  expect(dataOf(checked, 'check.ended')).toMatchObject([{ passed: true, attempt: 1 }]);
  expect(processesWith(sleep)).toEqual([]);
}

describe('a running service', () => {
  let stack;
  let server;
  let client;
  beforeAll(async () => {
    stack = await Stack.open({ config: { sandbox: { job_memory_mb: 100 } } });
    ({ process: server, client } = await stack.serve());
  });

  test('loses no set-up and no attempt with its spawner', async () => {
    const busy = await startBusyJobs(stack, client);
    const spawner = processesWith('spawner/main.js').filter((pid) =>
      pidsBelow(server).includes(pid),
    );
    for (const pid of spawner) kill(pid, 'SIGKILL');
    await expectNothingLost(client, busy);
    expect((await client.get('/metrics')).text).toContain('errand_spawner_restarts_total 1');
  });

  test('tells a job that it went over its memory, and the job goes on', async () => {
    const hogs = 'for _ in 1 2 3; do dd if=/dev/zero bs=50M count=1 | sleep 60 & done; wait';
    const { prompt } = stack.model.play(sh(hogs), DONE);
    const { id } = await client.submit({ prompt, session: 'hogs' });
    const events = await client.events(id);
    expect(dataOf(events, 'tool.ended')).toMatchObject([
      { status: 'error', output: expect.stringContaining('sandbox.job_memory_mb') },
    ]);
    expect(events.at(-1).type).toBe('job.completed');
    expect((await client.get('/metrics')).text).toContain(
      'errand_stops_total{resource="memory"} 1',
    );
    expect(await server.prints(/^.*killed at a limit.*$/m)).toContain('/sessions/admin/hogs.');
  });

  test('runs the longest command with the most variables that it accepts', async () => {
    const variables = (count) =>
      Object.fromEntries(Array.from({ length: count }, (_, at) => [`V${at}`, '語'.repeat(6300)]));
    const command = `/bin/sh -c 'printenv V99 | wc -c' #`.padEnd(120_000, 'x');
    const { prompt } = stack.model.play(sh(command), DONE);
    const { id } = await client.submit({ prompt, env: variables(100) });
    expect(dataOf(await client.events(id), 'tool.ended')).toMatchObject([{ output: '18901\n' }]);

    const refused = await client.post('/v1/jobs', {
      prompt,
      env: { ...variables(100), V0: 'x'.repeat(30_000) },
    });
    expect([refused.status, refused.text]).toEqual([400, expect.stringContaining('bytes in all')]);
  });
});

test("SIGTERM to every process, errand's own Redis too, loses no set-up and no attempt", async () => {
  const stack = await Stack.open({ redisUrl: '' });
  const first = await stack.serve();
  const busy = await startBusyJobs(stack, first.client);
  for (const pid of pidsBelow(first.process)) kill(pid, 'SIGTERM');
  expect(await first.process.exited).toBe(0);
  await expectNothingLost((await stack.serve()).client, busy);
});

test('a worker starts on a disk with no byte and no inode left', async () => {
  const [stack, disk] = await Promise.all([Stack.open(), mountSmallDisk(1, 50)]);
  const env = {
    ERRAND_DATA: disk.folder,
    ERRAND_REDIS_URL: stack.redisUrl,
    ERRAND_MODEL_URL: stack.model.url,
  };
  const first = disk.start(['worker'], stack.folder, env);
  await first.prints(/worker started/);
  await first.kill();
  expect(() => writeFileSync(`${disk.outside}/bytes`, Buffer.alloc(2 << 20))).toThrow('ENOSPC');
  expect(() => {
    for (let count = 0; count < 50; count++) writeFileSync(`${disk.outside}/${count}`, '');
  }).toThrow('ENOSPC');

  await disk.start(['worker'], stack.folder, env).prints(/worker started/);
});
