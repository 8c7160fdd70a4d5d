import { afterAll, expect, test } from '@jest/globals';
import { cleanUp } from './support/basics.js';
import { ofType } from './support/client.js';
import { startHttpMock } from './support/mcp.js';
import { call, DONE } from './support/model.js';
import { Stack } from './support/stack.js';

afterAll(cleanUp);

test('a job whose server holds state waits for approvals in its slot, and the doctor counts its tools', async () => {
  const mock = await startHttpMock();
  const stack = await Stack.open({ config: { mcp: { browser: { url: mock.url, scope: 'job' } } } });
  const { client } = await stack.serve();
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

  await stack.start('doctor').prints(/ok +mcp +browser: 5 tools/);
});
