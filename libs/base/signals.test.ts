import { expect, test } from '@jest/globals';
import { PROJECT } from '../../test/support/basics.js';
import { runSync } from '../../test/support/process.js';
import { unlessAborted, withTimeout } from './index.js';

const hang = (signal) => unlessAborted(new Promise(() => {}), signal);

test('a time limit fires after a garbage collection', () => {
  const script = `import { unlessAborted, withTimeout } from '#base';
    setImmediate(gc);
    const hang = (signal) => unlessAborted(new Promise(() => {}), signal);
    await withTimeout(new AbortController().signal, 200, hang).catch(({ name }) => console.log(name));`;
  const node = [process.execPath, '--expose-gc', '--input-type=module', '-e', script];
  expect(runSync(node, PROJECT).stdout).toBe('TimeoutError\n');
});

test("work ends with its result, the caller's abort or the given reason", async () => {
  expect(await withTimeout(undefined, 60_000, async () => 'done')).toBe('done');
  await expect(withTimeout(AbortSignal.abort('why'), 60_000, hang)).rejects.toBe('why');
  await expect(withTimeout(undefined, 1, hang, new Error('late'))).rejects.toThrow('late');
});

test('a signal that lives long stops the work in flight, and holds nothing of ended work', async () => {
  const worker = new AbortController();
  const ended = await withTimeout(worker.signal, 60_000, async (signal) => signal);
  const inFlight = withTimeout(worker.signal, 60_000, hang);
  worker.abort('why');
  await expect(inFlight).rejects.toBe('why');
  expect(ended.aborted).toBe(false);
});
