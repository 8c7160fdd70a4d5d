import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { Turn } from './turn.js';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

test('a turn may take any time, but is abandoned 30 s after its cancel', async () => {
  const turn = new Turn(undefined, () => undefined);
  const deaf = { prompt: () => new Promise(() => undefined) };
  const result = turn.run(deaf, 's', 'Wait.').catch((error) => error);

  await jest.advanceTimersByTimeAsync(3_600_000);
  turn.cancelled.abort();
  await jest.advanceTimersByTimeAsync(29_999);
  expect(turn.abandoned.signal.aborted).toBe(false);
  await jest.advanceTimersByTimeAsync(1);
  expect(await result).toMatchObject({ code: 'timeout', message: expect.stringContaining('30 s') });
});
