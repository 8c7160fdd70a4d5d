import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Client } from '#client';
import { connectAcp } from '#facades/acp';
import { answerChat, answerConfirm, refuse } from '#facades/csagent';
import { connectEditor } from './support/acp.js';
import { cleanUp, listenOnLoopback, onCleanup, until } from './support/basics.js';
import { ChatClient } from './support/chat.js';
import { call, DONE, HANG, sh } from './support/model.js';
import { SECRET, Stack } from './support/stack.js';

// A facade works on any Errand. errand itself hosts none on the SDK, so these tests do.

let stack;
let errand;

const ASK = { approvals: { sh: 'ask' } };
const play = (...turns) => stack.model.play(...turns).prompt;
const delegating = (...turns) => play(call('delegate', { prompt: play(...turns) }), DONE);

beforeAll(async () => {
  stack = await Stack.open();
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), 'tools: [delegate, sh]');
  errand = new Client({ url: (await stack.serve()).client.url, key: SECRET });
});
afterAll(cleanUp);

describe("CSAgent's API over HTTP to a service", () => {
  async function hostChat(session, fields) {
    const host = { errand, session, root: '/workspace', jobFields: () => fields };
    const server = createServer((request, response) => {
      const route = request.url.startsWith('/api/chat') ? answerChat : answerConfirm;
      route(host, request, response).catch((error) => refuse(request, response, error, () => {}));
    });
    onCleanup(() => server.close().closeAllConnections());
    return new ChatClient(`http://127.0.0.1:${await listenOnLoopback(server)}`);
  }

  test('confirms each call in its turn, and keeps a task', async () => {
    const chat = await hostChat('remote', ASK);
    expect(await chat.confirm('true')).toBe('409 no pending confirmation');
    const stream = await chat.start(play(sh('echo a', 'echo b'), DONE), { task: 't' });
    for (const [index, answer] of ['true', 'false'].entries()) {
      await stream.sees('confirm', index + 1);
      expect(await chat.confirm(answer)).toBe('200 ok');
    }
    expect((await stream.closed).types).toBe(
      'step call confirm result call confirm result step thought model done',
    );
    expect(stream.data('result')).toEqual([
      { r: 'OK (exit 0):\na', e: false },
      { r: 'Tool call declined by user.', e: false },
    ]);
    const facts = [];
    for await (const { path } of errand.files.list('remote')) {
      if (path.endsWith('task.json')) facts.push(await errand.files.readText('remote', path));
    }
    expect(facts).toEqual([expect.stringContaining('"status": "complete"')]);
  });

  test("shows a child's call, and takes its confirmation", async () => {
    const chat = await hostChat('led', { ...ASK, agent: 'lead' });
    const stream = await chat.start(delegating(sh('echo hi > f'), DONE));
    await stream.sees('confirm');
    expect(stream.data('call').at(-1)).toEqual({ n: 'sh', a: '{\n  "cmd": "echo hi > f"\n}' });
    expect(await chat.confirm('true')).toBe('200 ok');
    expect((await stream.closed).types).toBe(
      'step call call confirm result step thought model done',
    );
    expect(await errand.files.readText('led', 'f')).toBe('hi\n');
  });

  test("passes on the service's refusal", async () => {
    const chat = await hostChat('refused', { agent: 'nobody' });
    expect(await chat.send('chat', {}, { prompt: 'Hi.' })).toMatch(/^400 .*nobody/);
  });
});

describe('ACP over HTTP to a service', () => {
  async function openSession(fields) {
    const [up, down] = [new TransformStream(), new TransformStream()];
    const { closeSessions } = connectAcp(
      {
        version: '1',
        openSession: async (session) => ({ errand, jobFields: { ...fields, session } }),
      },
      { readable: up.readable, writable: down.writable },
    );
    onCleanup(closeSessions);
    return (await connectEditor({ readable: down.readable, writable: up.writable })).open('/');
  }

  test('asks, runs, cancels, and keeps one conversation', async () => {
    const session = await openSession(ASK);
    session.answers.push('allow');
    const first = play(sh('echo hi'), DONE);
    expect((await session.prompt(first)).stopReason).toBe('end_turn');
    expect(session.updates.slice(1)).toMatchObject([
      { sessionUpdate: 'tool_call', title: 'sh: echo hi', kind: 'execute', status: 'pending' },
      { status: 'in_progress' },
      { status: 'completed', rawOutput: { output: 'hi\n' } },
      { content: { text: 'Done.' } },
    ]);

    const { prompt, requests } = stack.model.play(HANG);
    const turn = session.prompt(prompt);
    await until(() => requests.length);
    await session.cancel();
    expect((await turn).stopReason).toBe('cancelled');
    expect(requests[0].messages[1].content).toBe(first);
  });

  test('takes a malformed answer for a refusal, and goes on', async () => {
    const session = await openSession(ASK);
    session.answers.push({});
    expect((await session.prompt(play(sh('echo hi'), DONE))).stopReason).toBe('end_turn');
    expect(session.updates).toContainEqual(expect.objectContaining({ status: 'failed' }));
  });

  test("asks about a child's call by its label", async () => {
    const session = await openSession({ ...ASK, agent: 'lead' });
    session.answers.push('allow');
    await session.prompt(delegating(sh('echo hi > f'), DONE));
    expect(session.asked).toMatchObject([
      { toolCall: { title: 'sh: echo hi > f', kind: 'execute' } },
    ]);
    expect(await errand.files.readText(session.id, 'f')).toBe('hi\n');
  });

  test("passes on the service's refusal", async () => {
    const session = await openSession({ agent: 'nobody' });
    await expect(session.prompt('Hi.')).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining('nobody'),
    });
  });
});
