import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, onCleanup, until } from '../../../test/support/basics.js';
import { folderWith } from '../../../test/support/folder.js';
import { Agent } from '../index.js';

// Agents that are not errand, or not well. test/sdk.test.ts has the real one.

const send = (message) => `echo '${JSON.stringify({ jsonrpc: '2.0', ...message })}'`;
const answer = (id, result) => `read request; ${send({ id, result })}`;
const update = (fields) =>
  send({ method: 'session/update', params: { sessionId: 's', update: fields } });
const say = (text, _meta) =>
  update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text }, _meta });

const GREETING = [answer(0, { protocolVersion: 1 }), answer(1, { sessionId: 's' })];

async function start(lines, options) {
  const cwd = folderWith({ agent: ['#!/bin/sh', ...lines].join('\n') });
  const agent = await Agent.start({ bin: join(cwd, 'agent'), cwd, ...options });
  onCleanup(() => agent.close());
  return agent;
}

afterAll(cleanUp);

test('an agent that cannot start says why', async () => {
  await expect(start(['echo "$@" >&2; exit 3'], { config: 'a b.yaml' })).rejects.toMatchObject({
    code: 'agent_exited',
    message: `The agent exited with status 3. Its last line on stderr: -acp -config ${process.cwd()}/a b.yaml`,
  });
  await expect(start([], { bin: '/no/such/agent' })).rejects.toThrow(/not be started.*ENOENT/);
  await expect(start([], { cwd: '/no/such/folder' })).rejects.toThrow('in /no/such/folder');
  const signal = AbortSignal.timeout(100);
  await expect(start(['cat 3>&1 >/dev/null'], { signal })).rejects.toThrow(/timeout/);
});

test('an agent that dies fails its turn and the next, though its child holds the pipes', async () => {
  const agent = await start([...GREETING, 'read request; exec 3<&0; cat <&3 & kill -9 $$']);
  for (const prompt of ['One.', 'Two.'])
    await expect(agent.complete(prompt)).rejects.toThrow('The agent was ended by SIGKILL.');
});

test('text that is taken back does not count, and usage may be missing', async () => {
  const agent = await start([
    ...GREETING,
    'read request',
    say('One. Tw'),
    say(' ', { errand: { retract: 2 } }),
    update({ sessionUpdate: 'plan', entries: [] }),
    say('Two.'),
    send({ id: 2, result: { stopReason: 'max_tokens' } }),
    'read request',
  ]);
  const result = { text: 'One. Two.', stopReason: 'max_tokens', usage: null };
  expect(await agent.complete('Count.')).toEqual(result);
});

test('an agent that ignores a cancel and the end of its input is killed', async () => {
  let pid;
  const onStderr = (line) => (pid = Number(line));
  const agent = await start([...GREETING, 'echo $$ >&2; exec sleep 80'], { onStderr });
  const turn = agent.complete('Wait.');
  await until(() => pid);
  await agent.close();
  expect((await turn).stopReason).toBe('cancelled');
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});
