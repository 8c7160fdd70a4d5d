import { ListTasksRequest, SendMessageRequest, Task, TaskState } from '@a2a-js/sdk';
import { LegacyJsonRpcTransport } from '@a2a-js/sdk/compat/v0_3/client';
import {
  ContentTypeNotSupportedError,
  PushNotificationNotSupportedError,
  RequestMalformedError,
  TaskNotCancelableError,
  TaskNotFoundError,
  UnsupportedOperationError,
} from '@a2a-js/sdk/errors';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { connectA2a, listAnswers, toMessage } from './support/a2a.js';
import { serveAgents } from './support/agent-doors.js';
import { cleanUp, gate, until } from './support/basics.js';
import { collect } from './support/client.js';
import { runExample } from './support/examples.js';
import { after, ASIDE, call, DONE, HANG, sh } from './support/model.js';

let stack;
let client;
let service;

const ASK = { approvals: { sh: 'ask' } };
const V1 = { 'A2A-Version': '1.0', 'Content-Type': 'application/json' };

const play = (...turns) => stack.model.play(...turns).prompt;
const stateOf = ({ status }) => TaskState[status.state].replace('TASK_STATE_', '');
const contentOf = ({ parts }) => parts.map(({ content }) => content.value);
const lastOf = (events) => events.at(-1).payload.value;
const rpc = (method, params, as = client, headers = V1) =>
  as.post('/a2a/default', { jsonrpc: '2.0', id: 7, method, params }, headers);

beforeAll(async () => ({ stack, client, process: service } = await serveAgents()));
afterAll(cleanUp);

test('the example in the docs works', async () => {
  const outcome = await runExample('A2A', client.url, { ERRAND_API_KEY: client.secret });
  expect(outcome).toMatchObject({ stdout: 'Done.\n', stderr: '' });
});

test("the default agent's card is public, and each other one needs a key that may use it", async () => {
  const open = await fetch(`${client.url}/.well-known/agent-card.json`, { headers: V1 });
  const url = `${client.url}/a2a/default`;
  expect(await open.json()).toMatchObject({
    supportedInterfaces: [
      { url },
      { url, protocolBinding: 'HTTP+JSON' },
      { protocolVersion: '0.3' },
    ],
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'bearer' } } },
    capabilities: { streaming: true, pushNotifications: false },
  });
  const card = (as, agent, headers?) =>
    client.as(as).get(`/a2a/${agent}/.well-known/agent-card.json`, headers);
  const { body, headers } = await card('narrow', 'lead');
  expect(body).toMatchObject({ description: 'Hands work on.', url: `${client.url}/a2a/lead` });
  expect(headers.get('cache-control')).toMatch(/^private/);
  expect((await card('narrow', 'lead', { 'If-None-Match': headers.get('etag') })).status).toBe(304);
  expect((await card('narrow', 'default')).status).toBe(404);
  expect((await card('wrong', 'lead')).status).toBe(401);
});

describe.each(['JSONRPC', 'HTTP+JSON'])('over %s', (binding) => {
  let a2a;
  beforeAll(async () => (a2a = await connectA2a(client, binding)));

  test('a stream has the task, its updates, and the artifacts of the ended task', async () => {
    const prompt = play({ text: 'Let me see.', ...sh('tr a-z A-Z < in.txt > out.txt') }, DONE);
    const parts = [{ text: prompt }, { raw: btoa('hello\n'), filename: 'in.txt' }];
    const events = await collect(a2a.sendMessageStream(toMessage(parts)));
    const { $case, value: first } = events[0].payload;
    expect([$case, stateOf(first), stateOf(lastOf(events))]).toEqual([
      'task',
      'SUBMITTED',
      'COMPLETED',
    ]);
    expect(listAnswers(events)).toEqual(['Let me see.', 'Done.', 'Done.']);
    const notes = events.flatMap(({ payload }) => payload.value.status?.message ?? []);
    expect(notes.map(contentOf)).toEqual([['sh: tr a-z A-Z < in.txt > out.txt']]);

    const { artifacts, history } = await a2a.getTask({ id: first.id });
    expect(artifacts.map((one) => [one.name, String(contentOf(one))])).toEqual([
      ['answer', 'Done.'],
      ['patch', expect.stringContaining('+HELLO')],
    ]);
    expect(events.at(-2).payload.value).toMatchObject({ artifact: artifacts[1], lastChunk: true });
    expect(history.map(contentOf)).toEqual([[`${prompt}\n[Attached: in.txt]`]]);
    expect((await a2a.getTask({ id: first.id, historyLength: 0 })).history).toEqual([]);
  });

  test("a caller's tool and an approval ask for input, and a schema gives a result", async () => {
    const submit = call('submit_result', { result: { n: 7 } });
    const { prompt, requests } = stack.model.play(call('look_up'), sh('echo hi'), submit, DONE);
    const caller_tools = [{ name: 'look_up', description: 'Looks a word up.' }];
    const errand = { ...ASK, caller_tools, result_schema: { type: 'object' } };
    const asking = await a2a.sendMessage(toMessage(prompt, { errand }));
    const taskId = asking.id;
    expect([stateOf(asking), ...contentOf(asking.status.message)]).toMatchObject([
      'INPUT_REQUIRED',
      expect.stringContaining('look_up'),
      { actions: [{ type: 'tool', name: 'look_up' }] },
    ]);

    const events = await collect(a2a.sendMessageStream(toMessage('Seven.', { taskId })));
    const [, { actions }] = contentOf(lastOf(events).status.message);
    const data = { action: actions[0].id, decision: 'allow' };
    const done = await a2a.sendMessage(toMessage([{ data }], { taskId }));
    expect(contentOf(done.artifacts.find(({ name }) => name === 'result'))).toEqual([{ n: 7 }]);
    expect(requests.slice(1, 3).map(({ messages }) => messages.at(-1).content)).toEqual([
      'Seven.',
      'hi\n',
    ]);
  });

  test('a message that is sent again is the same task, which only its own key and agent find', async () => {
    const message = toMessage(play(HANG), { returnImmediately: true });
    const { id, contextId } = await a2a.sendMessage(message);
    expect((await a2a.sendMessage(message)).id).toBe(id);
    expect((await client.get(`/v1/jobs?session=${contextId}`)).body.data).toHaveLength(1);
    for (const stranger of [
      await connectA2a(client.as('other'), binding),
      await connectA2a(client, binding, 'lead'),
    ]) {
      for (const attempt of [
        () => stranger.getTask({ id }),
        () => stranger.cancelTask({ id }),
        () => stranger.sendMessage(toMessage('Hi.', { taskId: id })),
        () => collect(stranger.resubscribeTask({ id })),
      ])
        await expect(attempt()).rejects.toThrow(TaskNotFoundError);
      expect((await stranger.listTasks(ListTasksRequest.fromJSON({ contextId }))).tasks).toEqual(
        [],
      );
    }

    // A reader that leaves cancels nothing, and a late one is given the text so far.
    await client.sees(id, 'text.delta');
    for await (const event of a2a.sendMessageStream(message)) {
      expect(listAnswers([event])).toEqual(['Thinking']);
      break;
    }
    const late = a2a.resubscribeTask({ id });
    const twin = a2a.resubscribeTask({ id });
    const [{ value: first }, { value: same }] = [await late.next(), await twin.next()];
    expect(stateOf(first.payload.value)).toBe('WORKING');
    expect(stateOf(await a2a.cancelTask({ id }))).toBe('CANCELED');
    const rest = await collect(late);
    expect([same, ...(await collect(twin))]).toEqual([first, ...rest]);
    expect([listAnswers([first, ...rest]), stateOf(lastOf(rest))]).toEqual([
      ['Thinking', ''],
      'CANCELED',
    ]);
    expect(stateOf(await a2a.cancelTask({ id }))).toBe('CANCELED');
  });

  test("what cannot be done gets A2A's own error", async () => {
    const limits = { steps: 1 };
    const failed = await a2a.sendMessage(toMessage(play(call('list_dir')), { errand: { limits } }));
    const { id } = failed;
    expect([stateOf(failed), failed.metadata.errand.error.code]).toEqual(['FAILED', 'step_limit']);
    const send = (...message) => a2a.sendMessage(toMessage(...message));
    for (const [attempt, type, text] of [
      [() => a2a.cancelTask({ id }), TaskNotCancelableError, 'failed'],
      [() => send('Hi.', { taskId: id }), UnsupportedOperationError, 'ended'],
      [() => collect(a2a.resubscribeTask({ id })), UnsupportedOperationError, 'ended'],
      [() => send('Hi.', { taskId: id, contextId: 'b' }), RequestMalformedError, 'contextId'],
      [() => send([{ url: client.url }]), ContentTypeNotSupportedError, 'parts[0]'],
      [() => send([{ raw: 'YQ==', filename: '../a' }]), RequestMalformedError, 'parts[0].filename'],
      [() => send(' '), RequestMalformedError, 'blank'],
      [() => send('Hi.', { errand: { chek: {} } }), RequestMalformedError, 'metadata.errand.chek'],
      [() => send('Hi.', { errand: { agent: 'lead' } }), RequestMalformedError, 'errand.agent'],
      [() => a2a.listTasks({ status: 0, pageToken: 'x' }), RequestMalformedError, 'pageToken'],
      [
        () => a2a.transport.listTaskPushNotificationConfig({ taskId: id }),
        PushNotificationNotSupportedError,
        'webhook',
      ],
    ]) {
      const refusal = attempt();
      await expect(refusal).rejects.toThrow(type);
      await expect(refusal).rejects.toThrow(text);
    }
  });
});

describe('a reply', () => {
  const commands = () => play(sh('echo 1 > a'), sh('echo 2 > b'), DONE);

  test.each([
    ['its own', 'default', commands],
    ["a child's", 'lead', () => play(call('delegate', { prompt: commands() }), DONE)],
  ])('that is sent again does not answer the next of %s approvals', async (_, agent, script) => {
    const a2a = await connectA2a(client, 'JSONRPC', agent);
    const { id: taskId, contextId } = await a2a.sendMessage(toMessage(script(), { errand: ASK }));
    const allow = toMessage('allow', { taskId });
    const copies = await Promise.all([a2a.sendMessage(allow), a2a.sendMessage(allow)]);
    for (const task of [...copies, await a2a.sendMessage(allow)])
      expect(contentOf(task.status.message)[0]).toContain('echo 2');

    const [, { actions }] = contentOf(copies[0].status.message);
    const data = { action: actions[0].id, decision: 'reject' };
    const reject = toMessage(agent === 'lead' ? [{ data }] : 'Allow me to object.', { taskId });
    expect(stateOf(await a2a.sendMessage(reject))).toBe('COMPLETED');
    expect(stateOf(await a2a.sendMessage(reject))).toBe('COMPLETED');
    expect([await client.file(contextId, 'a'), await client.file(contextId, 'b')]).toEqual([
      '1\n',
      undefined,
    ]);
  });

  test("cannot stand in for an agent's approvers", async () => {
    const a2a = await connectA2a(client, 'HTTP+JSON', 'guarded');
    const { id: taskId } = await a2a.sendMessage(toMessage(play(sh('true'), DONE)));
    await expect(a2a.sendMessage(toMessage('allow', { taskId }))).rejects.toMatchObject({
      statusCode: 403,
    });
  });

  test('to a task that is working steers it once, and brings its file', async () => {
    const a2a = await connectA2a(client);
    const held = gate();
    const { prompt, requests } = stack.model.play(after(held), DONE);
    const { id: taskId, contextId } = await a2a.sendMessage(
      toMessage(prompt, { returnImmediately: true }),
    );
    await until(() => requests.length);
    const parts = [{ text: ASIDE }, { raw: btoa('more'), filename: 'more.txt' }];
    const message = toMessage(parts, { taskId, returnImmediately: true });
    await a2a.sendMessage(message);
    await a2a.sendMessage(message);
    held.open();
    await client.ended(taskId);
    expect(requests[1].messages.at(-1).content).toBe(`${ASIDE}\n[Attached: more.txt]`);
    expect(await client.file(contextId, 'more.txt')).toBe('more');
  });
});

test('a context of any name is one conversation, listed by the last change of its tasks', async () => {
  const a2a = await connectA2a(client, 'HTTP+JSON');
  const contextId = 'user:42/é';
  const start_at = new Date(Date.now() + 3_600_000).toISOString();
  const send = (prompt, options?) => a2a.sendMessage(toMessage(prompt, { contextId, ...options }));
  const late = await send('Later.', { returnImmediately: true, errand: { start_at } });
  const first = await send(play(DONE));
  const { prompt, requests } = stack.model.play(DONE);
  const second = await send(prompt);
  expect(second.contextId).toBe(contextId);
  expect(requests[0].messages.slice(1, 3).map(({ role }) => role)).toEqual(['user', 'assistant']);
  const cancelled = await a2a.cancelTask({ id: late.id });

  const list = (filter) => a2a.listTasks(ListTasksRequest.fromJSON({ contextId, ...filter }));
  const ids = async (filter) => (await list(filter)).tasks.map(({ id }) => id);
  const page = await list({ pageSize: 2 });
  expect(page).toMatchObject({
    totalSize: 3,
    tasks: [cancelled, { id: second.id, artifacts: [] }],
  });
  expect(await list({ pageToken: page.nextPageToken, includeArtifacts: true })).toMatchObject({
    totalSize: 3,
    tasks: [first],
    nextPageToken: '',
  });
  expect(await ids({ status: 'TASK_STATE_CANCELED' })).toEqual([late.id]);
  expect(await ids({ statusTimestampAfter: second.status.timestamp })).toEqual([
    late.id,
    second.id,
  ]);
});

test('a list that takes several spans has each task once', async () => {
  const narrow = client.as('narrow');
  const start_at = new Date(Date.now() + 3_600_000).toISOString();
  const made = [];
  for (const length of [1, 1, 3e6, 3e6, 3e6])
    made.unshift((await narrow.submit({ prompt: 'x'.repeat(length), agent: 'lead', start_at })).id);
  const pages = [];
  do {
    const token = pages.at(-1)?.nextPageToken ?? '';
    pages.push((await narrow.get(`/a2a/lead/tasks?pageSize=2&pageToken=${token}`)).body);
  } while (pages.at(-1).nextPageToken && pages.length < made.length);
  expect(pages.flatMap(({ tasks }) => tasks.map(({ id }) => id))).toEqual(made);
  expect(pages.map(({ totalSize }) => totalSize)).toEqual([3, 3, 5]);
});

test('a patch that is too large for an event is a link', async () => {
  const a2a = await connectA2a(client);
  const errand = { track_changes: true };
  const task = await a2a.sendMessage(toMessage(play(sh('seq 400000 > large'), DONE), { errand }));
  expect(Task.toJSON(task).artifacts[1].parts).toMatchObject([
    { url: `${client.url}/v1/jobs/${task.id}/diff` },
  ]);
});

test('a client of 0.3 streams, answers and gets its task', async () => {
  const { url } = (await client.get('/.well-known/agent-card.json')).body;
  const legacy = new LegacyJsonRpcTransport({ endpoint: url });
  const options = { serviceParameters: { Authorization: `Bearer ${client.secret}` } };
  const message = toMessage(play(sh('true'), DONE), { errand: ASK });
  const asking = lastOf(await collect(legacy.sendMessageStream(message, options)));
  expect(stateOf(asking)).toBe('INPUT_REQUIRED');
  const task = await legacy.sendMessage(toMessage('allow', { taskId: asking.taskId }), options);
  expect([stateOf(task), ...task.artifacts.map(contentOf)]).toEqual(['COMPLETED', ['Done.']]);
});

test('a bad request, a missing key and a limit are told in the form of their binding', async () => {
  const sending = (...parts) => rpc('SendMessage', { message: { messageId: 'm', parts } });
  const hasty = client.as('hasty');
  for (const [attempt, status, id, code] of [
    [() => client.post('/a2a/default', '{', V1), 200, null, -32700],
    [() => client.post('/a2a/default', { id: 7 }, V1), 200, 7, -32600],
    [() => rpc('Nothing', {}), 200, 7, -32601],
    [() => rpc('SendMessage', {}), 200, 7, -32602],
    [() => sending(), 200, 7, -32602],
    [() => sending(null), 200, 7, -32602],
    [() => sending({ text: {} }), 200, 7, -32602],
    [() => sending({ text: 'Hi.' }, { raw: 'not base64!' }), 200, 7, -32602],
    [() => rpc('ListTasks', { pageSize: 101 }), 200, 7, -32602],
    [() => rpc('ListTasks', {}, client, { ...V1, 'A2A-Version': '2.0' }), 200, 7, -32009],
    [() => rpc('ListTasks', {}, client.as('wrong')), 401, null, -32000],
    [() => rpc('GetTask', { id: 'none' }, hasty), 200, 7, -32001],
    [() => rpc('GetTask', { id: 'none' }, hasty), 429, null, -32000],
  ]) {
    expect(await attempt()).toMatchObject({
      status,
      body: { jsonrpc: '2.0', id, error: { code } },
    });
  }

  const errand = { start_at: new Date(Date.now() + 3_600_000).toISOString() };
  const queue = () => {
    const later = toMessage('Hi.', { errand, returnImmediately: true });
    return client
      .as('full')
      .post('/a2a/default/message:send', SendMessageRequest.toJSON(later), V1);
  };
  expect((await queue()).status).toBe(200);
  for (const [attempt, code, name] of [
    [queue, 429, 'RESOURCE_EXHAUSTED'],
    [() => hasty.get('/a2a/default/tasks'), 429, 'RESOURCE_EXHAUSTED'],
    [() => client.as('wrong').get('/a2a/default/tasks'), 401, 'UNAUTHENTICATED'],
    [() => client.get('/a2a/default/nothing'), 404, 'NOT_FOUND'],
    [() => client.post('/a2a/default/message:send', '{', V1), 400, 'INVALID_ARGUMENT'],
  ]) {
    const { status, headers, body } = await attempt();
    expect([status, body.error.code, body.error.status]).toEqual([code, code, name]);
    expect(headers.has('retry-after')).toBe(code === 429);
  }
});

test('a server that closes ends its streams and its waits', async () => {
  const a2a = await connectA2a(client, 'HTTP+JSON');
  const held = gate();
  const { prompt, requests } = stack.model.play(after(held));
  const waiting = a2a.sendMessage(toMessage(prompt)).catch((error) => error);
  const reading = collect(a2a.sendMessageStream(toMessage(prompt))).catch((error) => error);
  await until(() => requests.length === 2);
  service.signal('SIGTERM');
  expect(await waiting).toMatchObject({ statusCode: 503 });
  expect(await reading).toMatchObject({ message: 'terminated' });
  held.open();
});
