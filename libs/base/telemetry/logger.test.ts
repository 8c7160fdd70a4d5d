import { expect, test } from '@jest/globals';
import { createLogger } from './logger.js';

const TRICKS = '\u001B]0;title\u0007\u009B2J\u202E\r';

async function logged(isTTY: boolean): Promise<string> {
  let text = '';
  const logger = await createLogger('info', { isTTY, write: (line) => (text += line) });
  const err = Object.assign(new Error(TRICKS), { command: { args: ['a prompt'] } });
  logger.error({ cause: TRICKS, err }, 'it failed');
  return text;
}

test.each([true, false])(
  "a line cannot drive a terminal or show an error's data (TTY: %s)",
  async (isTTY) => {
    const text = await logged(isTTY);
    expect(text).toContain('it failed');
    for (const raw of ['\u001B]', '\u0007', '\u009B', '\u202E', '\r', 'a prompt'])
      expect(text).not.toContain(raw);
  },
);

test('JSON lines keep the values', async () => {
  expect(JSON.parse(await logged(false))).toMatchObject({ level: 'error', cause: TRICKS });
});

test('a terminal gets a stack on lines of its own', async () => {
  expect(await logged(true)).toMatch(/\n +at .*logger\.test/);
});
