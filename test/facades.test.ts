import { once } from 'node:events';
import { createServer, request as post } from 'node:http';
import { json, text as readAll } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import OpenAI from 'openai';
import { Client } from '#client';
import * as a2a from '#facades/a2a';
import { connectAcp } from '#facades/acp';
import { answerChat, answerConfirm, refuse } from '#facades/csagent';
import * as mcp from '#facades/mcp';
import * as openai from '#facades/openai';
import { connectA2a, listAnswers, toMessage } from './support/a2a.js';
import { connectEditor } from './support/acp.js';
import { serveAgents } from './support/agent-doors.js';
import { cleanUp, listenOnLoopback, onCleanup, until } from './support/basics.js';
import { ChatClient } from './support/chat.js';
import { collect } from './support/client.js';
import { connectMcp } from './support/mcp-host.js';
import { call, DONE, HANG, sh } from './support/model.js';

// A facade works on any Errand. errand itself hosts none on the SDK, so these tests do. The last
// ones show that the service's limits hold alike on each door of a standard protocol.

let stack;
let client;
let errand;

const ASK = { approvals: { sh: 'ask' } };
const play = (...turns) => stack.model.play(...turns).prompt;
const delegating = (...turns) => play(call('delegate', { prompt: play(...turns) }), DONE);

beforeAll(async () => {
  ({ stack, client } = await serveAgents());
  errand = new Client({ url: client.url, key: client.secret });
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

describe('a standard protocol over HTTP to a service', () => {
  const fields = { caller_tools: [{ name: 'look_up', description: 'Looks a word up.' }] };
  const lookingUp = () => play(call('look_up'), DONE);

  async function hostDoor(facade, answer) {
    const { signal } = new AbortController();
    const server = createServer((request, response) => {
      const door = {
        errand,
        request,
        response,
        signal,
        hangUp: signal,
        readJson: async (schema) => schema.parse(await json(request)),
        reserve: async () => {},
        keep() {},
        report() {},
        stream: (events) =>
          pipeline(events, response.setHeader('Content-Type', 'text/event-stream')),
      };
      answer(door).catch((error) => facade.refuse(request, response, error, () => {}));
    });
    onCleanup(() => server.close().closeAllConnections());
    return { url: `http://127.0.0.1:${await listenOnLoopback(server)}`, secret: 'unused' };
  }

  test('OpenAI', async () => {
    const { url, secret } = await hostDoor(openai, openai.createResponse);
    const { responses } = new OpenAI({ baseURL: url, apiKey: secret, maxRetries: 0 });
    const model = 'default';
    const { output } = await responses.create({ model, input: lookingUp(), errand: fields });
    const input = [{ type: 'function_call_output', call_id: output[0].call_id, output: 'Found.' }];
    expect((await responses.stream({ model, input }).finalResponse()).output_text).toBe('Done.');
  });

  test('MCP', async () => {
    const host = { version: '1', origins: [], retentionSeconds: 60 };
    const caller = await connectMcp(await hostDoor(mcp, (door) => mcp.answerMcp(door, host)));
    const use = async (name, input) =>
      (await caller.callTool({ name, arguments: input })).structuredContent;
    const { id, actions } = await use('run_job', { prompt: lookingUp(), ...fields });
    const answer = { id, action: actions[0].id, output: 'Found.' };
    expect(await use('answer_action', answer)).toMatchObject({ output: 'Done.' });
  });

  test('A2A', async () => {
    const agent = await a2a.findAgent(errand, 'default');
    const address = await hostDoor(a2a, async (door) => {
      const host = { agent, baseUrl: address.url, version: '1' };
      if (door.request.method === 'GET') a2a.answerCard(host, door.request, door.response);
      else await a2a.answerA2a(door, host, '');
    });
    const caller = await connectA2a(address);
    const { id: taskId } = await caller.sendMessage(toMessage(lookingUp(), { errand: fields }));
    const events = await collect(caller.sendMessageStream(toMessage('Found.', { taskId })));
    expect(listAnswers(events).at(-1)).toBe('Done.');
  });
});

describe('the doors of the service', () => {
  const KB = 1024;
  const MB = 1024 * KB;
  const HEADERS = {
    'Content-Type': 'application/json',
    Accept: 'application/json, text/event-stream',
  };
  const rpc = (method, params) => ({ jsonrpc: '2.0', id: 1, method, params });
  const useTool = (name, input) =>
    rpc('tools/call', { name, arguments: input, _meta: { progressToken: 1 } });
  const say = (text) => ({
    message: { messageId: crypto.randomUUID(), role: 'ROLE_USER', parts: [{ text }] },
  });

  const atOnce = (content) => (_, stream) => {
    stream.delta({ content });
    return {};
  };

  /** Each door's request for a stream, how often that has the answer, and how it tells of a cut. */
  const DOORS = [
    {
      path: '/openai/v1/responses',
      ask: (input) => ({ model: 'default', input, stream: true }),
      copies: 6,
      cut: /event: response.incomplete\n.*"reason":"max_output_tokens"/,
    },
    {
      path: '/openai/v1/chat/completions',
      ask: (content) => ({ model: 'default', messages: [{ role: 'user', content }], stream: true }),
      copies: 2,
      cut: /"finish_reason":"length"/,
    },
    {
      path: '/mcp',
      ask: (prompt) => useTool('run_job', { prompt }),
      copies: 2,
      cut: /The answer was cut off/,
    },
    {
      path: '/a2a/default',
      ask: (text) => rpc('SendStreamingMessage', say(text)),
      copies: 1,
      cut: /TASK_STATE_COMPLETED.*The answer was cut off/,
    },
  ];

  async function createKey(name, settings = {}) {
    return client.as((await client.post('/v1/keys', { name, ...settings })).body.secret);
  }

  function startRequest({ url, secret }, path, more = {}) {
    const headers = { ...HEADERS, Authorization: `Bearer ${secret}`, ...more };
    const request = post(url + path, { method: 'POST', headers }).on('error', () => {});
    onCleanup(() => request.destroy());
    return request;
  }

  /** Gives a stream that nobody reads yet. */
  async function open(as, path, body) {
    const [response] = await once(startRequest(as, path).end(JSON.stringify(body)), 'response');
    return response;
  }

  /** Two bodies that never end take all but `freeBytes` of the key's share on a route. */
  function fillShare(as, path, freeBytes) {
    for (const length of [32 * MB, 32 * MB - freeBytes])
      startRequest(as, path, { 'Content-Length': length }).write(' '.repeat(100 * KB));
  }

  test.each(DOORS)('$path says that an answer was cut off', async ({ path, ask, cut }) => {
    const prompt = play({ text: 'Half a', stop: 'length' });
    expect((await client.post(path, ask(prompt), HEADERS)).text).toMatch(cut);
  });

  test("a revocation ends the key's streams", async () => {
    const brief = await createKey('brief');
    const streams = await Promise.all(
      DOORS.map(async ({ path, ask }) => {
        const response = await open(brief, path, ask(play(HANG)));
        let heard = '';
        response.on('data', (chunk) => (heard += chunk)).on('error', () => {});
        await until(() => heard.includes('Thinking'));
        return response;
      }),
    );
    await client.send('DELETE', '/v1/keys/brief');
    await until(() => streams.every(({ closed }) => closed));
    for (const { path, ask } of DOORS)
      expect((await brief.post(path, ask('Hi.'), HEADERS)).status).toBe(401);
  });

  test.each(DOORS)("$path counts what a wait holds in its key's share", async ({ path, ask }) => {
    fillShare(client.as('other'), path, 100 * KB);
    // The body alone fits. It is the job, or its answer, that takes the wait past the share.
    const filler = 'x'.repeat(70 * KB);
    const send = async (as) =>
      (await as.post(path, ask(play(atOnce(filler)) + filler), HEADERS)).text;
    await until(async () => (await send(client.as('other'))).includes('hold too much'), 10);
    expect(await send(client)).toContain('"usage":');
  });

  test.each(DOORS)('$path keeps its answer for a slow reader', async ({ path, ask, copies }) => {
    // The stream comes to more than the 4 MB that the kernel would buffer.
    const length = (1.5 * MB) / copies;
    const { prompt, requests } = stack.model.play(atOnce('€'.repeat(length)));
    const response = await open(client, path, ask(prompt));
    await until(() => requests.length);
    const [{ id }] = await collect(errand.jobs.list({ limit: 1 }));
    expect((await errand.jobs.wait(id)).status).toBe('completed');
    const heard = (await readAll(response)).match(/€+/g).join('');
    expect(heard.length).toBeGreaterThanOrEqual(copies * length);
  });

  test("a cancel is held up by neither the key's rate nor its share", async () => {
    const cancels = [
      (id) => ['/mcp', useTool('cancel_job', { id })],
      (id) => ['/a2a/default', rpc('CancelTask', { id })],
      (id) => ['/a2a/default', rpc('tasks/cancel', { id })],
      (id) => [`/a2a/default/tasks/${id}:cancel`],
    ];
    const paths = ['/mcp', '/a2a/default', '/a2a/default/message:send'];
    const busy = await createKey('busy', { requests_per_minute: 2 * paths.length + 1 });
    for (const path of paths) fillShare(busy, path, 0);
    const start_at = new Date(Date.now() + 3_600_000).toISOString();
    async function cancelEachWay() {
      for (const toCancel of cancels) {
        const { id } = await errand.forKey('busy').jobs.create({ prompt: 'Hi.', start_at });
        const [path, body] = toCancel(id);
        await busy.post(path, body, HEADERS);
        expect((await client.job(id, '?key=busy')).status).toBe('cancelled');
      }
    }
    await cancelEachWay();
    const ping = async (path) => (await busy.post(path, rpc('ping'), HEADERS)).status;
    expect(await ping('/mcp')).toBe(200);
    for (const path of paths) expect(await ping(path)).toBe(429);
    await cancelEachWay();
  });
});
