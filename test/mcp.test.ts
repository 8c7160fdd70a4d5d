import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, gate } from './support/basics.js';
import { ofType } from './support/client.js';
import { startHttpMock } from './support/mcp.js';
import { after, call, DONE } from './support/model.js';
import { Stack } from './support/stack.js';

let stack;
let client;

beforeAll(async () => {
  const mock = await startHttpMock();
  stack = await Stack.open({ config: { mcp: { browser: { url: mock.url, scope: 'job' } } } });
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), 'tools: ["*", delegate]\nyolo: true\n');
  ({ client } = await stack.serve());
});
afterAll(cleanUp);

test('a job that waits in its slot for a child goes on when the child ends', async () => {
  const release = gate();
  const child = stack.model.play(after(release));
  const { prompt } = stack.model.play(
    call('mcp_browser_whoami'),
    call('delegate', { prompt: child.prompt }),
    call('mcp_browser_whoami'),
    DONE,
  );
  const { id } = await client.submit({ prompt, agent: 'lead' });
  await client.sees(id, 'job.waiting');
  release.open();
  expect((await client.job(id, '?wait=60')).status).toBe('completed');
  // A job that had given up its slot would meet a new session of the server.
  const [first, , last] = ofType(await client.events(id), 'tool.ended');
  expect(last.data.output).toBe(first.data.output);
});

test('a job whose server holds state waits for approvals in its slot', async () => {
  const { prompt } = stack.model.play(
    call('mcp_browser_whoami'),
    call('mcp_browser_whoami'),
    call('mcp_browser_work'),
    DONE,
  );
  let job = await client.run({ prompt });
  for (let answers = 0; answers < 2; answers++) {
    await client.answer(job, 0, 'allow');
    job = await client.job(job.id, '?wait=60');
    expect(job).toMatchObject({ status: 'waiting', actions: [{ type: 'approval' }] });
  }
  await client.cancel(job.id);

  const events = await client.events(job.id);
  const [first, second] = ofType(events, 'tool.ended').map(({ data }) => data.output);
  expect([first, second]).toEqual([expect.stringContaining('session-'), first]);
  const turn = ['job.waiting', 'job.resumed'];
  expect(
    events
      .map(({ type }) => type)
      .filter((type) => type.startsWith('job.'))
      .slice(2),
  ).toEqual([...turn, ...turn, 'job.waiting', 'job.cancelled']);
});

test("the doctor counts a server's tools", async () => {
  expect(await stack.start('doctor').prints(/ok +mcp +browser: (\d+) tools/)).toBe('5');
});
