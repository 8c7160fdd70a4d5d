import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, processesWith, uniqueSleep, until } from '../../../test/support/basics.js';
import { startSandbox } from '../../../test/support/workspace.js';
import { shTool } from './command.js';

let host;
beforeAll(async () => {
  const { sandbox, newWorkspace } = await startSandbox();
  host = { workspace: await newWorkspace(), run: sandbox.run };
});
afterAll(cleanUp);

function sh(
  cmd,
  { seconds = 60, signal = new AbortController().signal, onOutput = () => {} } = {},
) {
  return shTool.create({ ...host, commandSeconds: seconds }).run({ cmd }, { signal, onOutput });
}

describe('sh', () => {
  test('gives both streams in order, and a failure with its exit code', async () => {
    expect(await sh('echo a > /dev/stdout; echo b > /dev/stderr; echo c; exit 3')).toEqual({
      status: 'error',
      output: 'a\nb\nc\n[exit code 3]',
      details: { fault: 'exit_code', exit_code: 3, bytes: 6 },
    });
  });

  test('keeps the head and tail of 2 GB of output', async () => {
    let streamed = 0;
    const result = await sh('echo first; head -c 2G /dev/zero; echo last', {
      onOutput: (text) => (streamed += text.length),
    });
    expect(result.output).toMatch(/^first\n\0+\n\[… 2147467275 bytes dropped …\]\n\0+last\n$/);
    expect(streamed).toBe(65_536);
  });

  test.each(['', 'setsid ', 'nohup '])(
    'returns when the shell exits, and leaves no %ssleep behind',
    async (prefix) => {
      const sleep = uniqueSleep();
      expect(await sh(`${prefix}${sleep} & echo ok`)).toEqual({
        status: 'ok',
        output: 'ok\n',
        details: { exit_code: 0, bytes: 3 },
      });
      await until(() => processesWith(sleep).length === 0);
    },
  );

  test('has no input, terminal or editor to wait for', async () => {
    expect(
      (
        await sh(
          'cat; test -t 1 || echo no terminal; (: < /dev/tty) 2>/dev/null || echo none; $GIT_EDITOR',
        )
      ).output,
    ).toBe('no terminal\nnone\n[exit code 1]');
  });

  test('a timeout kills a tree that ignores TERM, and keeps the output so far', async () => {
    const sleep = uniqueSleep();
    const result = await sh(`trap '' TERM; echo so far; setsid ${sleep} & ${sleep}`, {
      seconds: 2,
    });
    expect(result).toEqual({
      status: 'error',
      output: 'so far\n[The command timed out after 2 s and was killed.]',
      details: { fault: 'timeout', seconds: 2, bytes: 7 },
    });
    await until(() => processesWith(sleep).length === 0);
  });

  test('an abort at any moment of the start leaves no process', async () => {
    const sleep = uniqueSleep();
    for (let ms = 0; ms < 20; ms++) {
      const stop = new AbortController();
      setTimeout(() => stop.abort(), ms);
      expect((await sh(sleep, { signal: stop.signal })).status).toBe('interrupted');
    }
    await until(() => processesWith(sleep).length === 0);
  });
});
