import { expect, test } from '@jest/globals';
import { until } from '../../test/support/basics.js';
import { Sweeper } from './sweeper.js';

test('tasks that only another process can do are not asked for in a tight loop', async () => {
  const asked = [];
  // As seize.lua answers a process without a sandbox: the task is due again at once.
  async function call(script, { count }) {
    await new Promise(setImmediate);
    if (script === 'seize') return { verdict: 'stale' };
    asked.push(performance.now());
    return { values: [Array.from({ length: count }, (_, index) => `end:job_${index}`)] };
  }
  const sweeper = new Sweeper({ sweeps: true, redis: { status: 'ready' }, call });
  await until(() => asked.length >= 3);
  await sweeper.stop();
  expect(asked[2] - asked[0]).toBeGreaterThan(400);
});
