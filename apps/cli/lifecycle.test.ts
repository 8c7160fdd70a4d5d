import { expect, test } from '@jest/globals';
import { cleanUp, closeOnCleanup, onCleanup } from './lifecycle.js';

test('steps run once, last first, and a failure is thrown after the rest have run', async () => {
  const ran: string[] = [];
  closeOnCleanup({ close: () => ran.push('first') });
  onCleanup(() => {
    throw new Error('stuck');
  });
  onCleanup(async () => ran.push(await Promise.resolve('last')));

  await expect(cleanUp()).rejects.toThrow('stuck');
  await cleanUp();
  expect(ran).toEqual(['last', 'first']);
});
