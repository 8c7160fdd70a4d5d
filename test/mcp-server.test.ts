import { request } from 'node:http';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { TasksClientExtension } from '@modelcontextprotocol/client/ext/tasks';
import { serveAgents } from './support/agent-doors.js';
import { cleanUp, gate, until } from './support/basics.js';
import { runExample } from './support/examples.js';
import { connectMcp, MODERN } from './support/mcp-host.js';
import { after, call, DONE, HANG, sh } from './support/model.js';

let stack;
let client;
let service;
let mcp;

const ASK = { sh: 'ask' };
const LOOK_UP = [{ name: 'look_up', description: 'Looks a word up.' }];
const FORMS = { ...MODERN, capabilities: { elicitation: { form: {} } } };
const PING = { jsonrpc: '2.0', id: 1, method: 'ping' };
const ACCEPT = {
  'Content-Type': 'application/json',
  Accept: 'application/json, text/event-stream',
};

const play = (...turns) => stack.model.play(...turns).prompt;
const use = (name, input, by = mcp, options?) => by.callTool({ name, arguments: input }, options);
const run = async (input, by = mcp) => (await use('run_job', input, by)).structuredContent;
const jobsOf = async (session) => (await client.get(`/v1/jobs?session=${session}`)).body.data;
const refused = (text) => ({ isError: true, content: [{ text: expect.stringContaining(text) }] });

beforeAll(async () => {
  const env = {
    ERRAND_PUBLIC_URL: 'https://errand.test/a',
    ERRAND_CORS_ORIGINS: 'https://app.test',
  };
  ({ stack, client, process: service } = await serveAgents(env));
  mcp = await connectMcp(client);
});
afterAll(cleanUp);

test('the example in the docs works', async () => {
  const outcome = await runExample('MCP', client.url, { ERRAND_API_KEY: client.secret });
  expect(outcome).toMatchObject({ stdout: expect.stringContaining("text: 'Done.'"), stderr: '' });
});

test("the tools name the key's own agents, and say which can do harm", async () => {
  const { tools } = await mcp.listTools();
  expect(tools.map(({ name, annotations }) => [name, annotations.destructiveHint])).toEqual([
    ['run_job', true],
    ['get_job', undefined],
    ['answer_action', true],
    ['cancel_job', true],
    ['get_diff', undefined],
    ['read_file', undefined],
  ]);
  expect(tools[0].inputSchema).toMatchObject({
    required: ['prompt'],
    properties: { agent: { enum: ['default', 'guarded', 'lead'] }, wait: { default: 50 } },
  });
  const narrow = await (await connectMcp(client.as('narrow'), MODERN)).listTools();
  expect(narrow.tools[0].inputSchema.properties.agent).toMatchObject({
    enum: ['lead'],
    description: expect.stringContaining('lead: Hands work on.'),
  });
});

test.each([
  ['2025', {}],
  ['2026', MODERN],
])('a client of %s runs a job on a file, and follows its progress', async (_, options) => {
  const host = await connectMcp(client, options);
  const progress = [];
  const input = {
    prompt: play(sh('tr a-z A-Z < in.txt > out.txt'), DONE),
    files: [{ path: 'in.txt', content: 'hello\n' }],
  };
  const result = await use('run_job', input, host, { onprogress: (one) => progress.push(one) });
  const { id, session } = result.structuredContent;
  expect(result.structuredContent).toEqual(await client.job(id));
  expect(result.content).toMatchObject([
    { text: 'Done.' },
    { text: expect.stringMatching(`${id}.*${session}.*\nIt changed out.txt`) },
  ]);
  const events = await client.events(id);
  expect(progress.map((one) => [events[one.progress - 1].type, one.message])).toEqual([
    ['job.started', `The job ${id} has started.`],
    ['step.started', 'Step 1'],
    ['tool.started', 'sh: tr a-z A-Z < in.txt > out.txt (running)'],
    ['tool.ended', 'sh: tr a-z A-Z < in.txt > out.txt (ok)'],
    ['step.started', 'Step 2'],
    ['text.delta', 'Done.'],
  ]);
  expect((await use('get_diff', { id }, host)).content[0].text).toContain('+HELLO');
  expect((await use('read_file', { session, path: 'out.txt' }, host)).content).toEqual([
    { type: 'text', text: 'HELLO\n' },
  ]);
});

test("a caller's tool, an approval and a schema take one call each", async () => {
  const submit = call('submit_result', { result: { n: 7 } });
  const { prompt, requests } = stack.model.play(call('look_up'), sh('true'), submit, DONE);
  const result_schema = { type: 'object', properties: { n: { type: 'integer' } } };
  const first = await use('run_job', {
    prompt,
    caller_tools: LOOK_UP,
    approvals: ASK,
    result_schema,
  });
  const { id, actions } = first.structuredContent;
  expect(first.content[0].text).toMatch(RegExp(`answer_action.*\n.*${actions[0].id}.*look_up`));
  expect(
    await use('answer_action', { id, action: actions[0].id, decision: 'allow' }),
  ).toMatchObject(refused('output: is required'));

  const answer = { id, action: actions[0].id, output: 'Seven.' };
  const second = (await use('answer_action', answer)).structuredContent;
  expect(second).toMatchObject({ status: 'waiting', actions: [{ type: 'approval' }] });
  expect(requests[1].messages.at(-1).content).toBe('Seven.');
  expect(await use('answer_action', answer)).toMatchObject(refused('is settled'));

  const third = await use('answer_action', { id, action: second.actions[0].id, decision: 'allow' });
  expect(third.structuredContent).toMatchObject({ status: 'completed', result: { n: 7 } });
  expect(third.content[0].text).toBe('{"n":7}');
});

test("a child's approval ends the wait, and is answered at its parent", async () => {
  const prompt = play(call('delegate', { prompt: play(sh('true'), DONE) }), DONE);
  const { id, child_actions } = await run({ prompt, agent: 'lead', approvals: ASK });
  const result = await use('answer_action', { id, action: child_actions[0].id, decision: 'allow' });
  expect(result.structuredContent).toMatchObject({ id, status: 'completed' });
});

test('a job outlasts its wait, is the same when it is asked for again, and can be cancelled', async () => {
  const input = { prompt: play(HANG), session: 'slow', wait: 0.05, idempotency_key: 'once' };
  const first = await use('run_job', input);
  const { id } = first.structuredContent;
  expect(first).toMatchObject({
    isError: false,
    content: [{ text: expect.stringMatching(/get_job/) }],
  });
  expect((await run({ ...input, wait: 0 })).id).toBe(id);
  expect(await jobsOf('slow')).toHaveLength(1);

  const stranger = await connectMcp(client.as('other'));
  for (const [name, given] of [
    ['get_job', { id }],
    ['cancel_job', { id }],
    ['get_diff', { id }],
    ['answer_action', { id, action: 'act_1', decision: 'allow' }],
    ['read_file', { session: 'slow', path: 'a' }],
  ]) {
    expect(await use(name, given, stranger)).toMatchObject(refused('There is no such'));
  }

  const waiting = use('get_job', { id });
  await use('cancel_job', { id });
  expect((await waiting).structuredContent.status).toBe('cancelled');
});

test('a failed job and a refusal are errors that name their cause', async () => {
  const failed = await use('run_job', { prompt: play(sh('true')), limits: { steps: 1 } });
  expect(failed).toMatchObject({
    ...refused('step_limit'),
    structuredContent: { status: 'failed' },
  });
  for (const [input, param] of [
    [{}, 'prompt'],
    [{ prompt: 'Hi.', promt: 'Hi.' }, 'promt'],
    [{ prompt: 'Hi.', wait: 301 }, 'wait'],
    [{ prompt: 'Hi.', agent: 'nobody' }, 'agent'],
    [{ prompt: 'Hi.', files: [{ path: '../a', content: '' }] }, 'files[0].path'],
  ]) {
    expect(await use('run_job', input)).toMatchObject({
      isError: true,
      structuredContent: { error: { code: 'invalid_request', param } },
    });
  }
  const full = await connectMcp(client.as('full'));
  const later = {
    prompt: 'Hi.',
    start_at: new Date(Date.now() + 3_600_000).toISOString(),
    wait: 0,
  };
  expect((await run(later, full)).status).toBe('queued');
  expect((await run(later, full)).error.code).toBe('quota_exceeded');
});

test('no byte of a file is changed, and what is too large says where to get it', async () => {
  const make = String.raw`printf 'caf\351' > old.txt; printf '\377\376h\0i\0' > wide.txt`;
  const prompt = play(sh(`${make}; seq 400000 > large.txt`), DONE);
  const { id, session } = await run({ prompt, track_changes: true });
  const read = (path) => use('read_file', { session, path });
  expect((await read('old.txt')).content[1].resource.blob).toBe(btoa('caf\xE9'));
  expect((await read('wide.txt')).content[0].text).toBe('hi');
  expect(await read('large.txt')).toMatchObject(refused(`/v1/sessions/${session}/files/large.txt`));
  expect(await use('get_diff', { id })).toMatchObject(refused(`/v1/jobs/${id}/diff`));
  const part = await use('get_diff', { id, path: 'old.txt' });
  expect(atob(part.content[1].resource.blob)).toContain('+caf\xE9');
});

describe('a client that takes forms', () => {
  async function connectUser(...replies) {
    const host = await connectMcp(client, FORMS);
    const asked = [];
    host.setRequestHandler('elicitation/create', ({ params }) => {
      asked.push(params.message);
      return replies[asked.length - 1] ?? { action: 'accept', content: { decision: 'allow' } };
    });
    return { host, asked };
  }

  test('is asked about each approval, in one job, and a closed form rejects', async () => {
    const { host, asked } = await connectUser({ action: 'cancel' });
    const prompt = play(sh('echo 1 > a', 'echo 2 > b'), DONE);
    const job = await run({ prompt, approvals: ASK, session: 'forms' }, host);
    expect(job.status).toBe('completed');
    expect(asked).toEqual([expect.stringContaining('echo 1'), expect.stringContaining('echo 2')]);
    expect([await client.file('forms', 'a'), await client.file('forms', 'b')]).toEqual([
      undefined,
      '2\n',
    ]);
    expect(await jobsOf('forms')).toHaveLength(1);
  });

  test('gets the job back before it runs out of rounds', async () => {
    const { host, asked } = await connectUser();
    const prompt = play(sh(...Array.from({ length: 11 }, (_, n) => `echo ${n}`)), DONE);
    const { id, status } = await run({ prompt, approvals: ASK }, host);
    expect([status, asked.length]).toEqual(['waiting', 8]);
    expect((await use('get_job', { id }, host)).structuredContent.status).toBe('completed');
  });

  test("cannot stand in for an agent's approvers, or resume another key's job", async () => {
    const { host } = await connectUser();
    const { id, error } = await run({ prompt: play(sh('true'), DONE), agent: 'guarded' }, host);
    expect([error.code, (await client.job(id)).status]).toEqual(['forbidden', 'waiting']);
    const stranger = await connectMcp(client.as('narrow'), FORMS);
    const params = { name: 'run_job', arguments: { prompt: 'Hi.' }, requestState: `${id} 1` };
    expect(await stranger.callTool(params)).toMatchObject(refused('There is no such job.'));
  });
});

describe('a client with tasks', () => {
  async function connectTasks(as = client) {
    const tasks = new TasksClientExtension();
    await connectMcp(as, { ...FORMS, extensions: [tasks] });
    const start = async (input) =>
      (await tasks.callTool({ name: 'run_job', arguments: input })).task;
    const reach = (id, status) =>
      until(async () => {
        const task = await tasks.get(id);
        return task.status === status && task;
      });
    return { tasks, start, reach };
  }

  test('gets the job as a task, and answers it by forms', async () => {
    const { tasks, start, reach } = await connectTasks();
    const { prompt, requests } = stack.model.play(call('look_up'), sh('echo hi'), DONE);
    const { taskId, status } = await start({ prompt, caller_tools: LOOK_UP, approvals: ASK });
    expect([status, (await client.job(taskId)).prompt]).toEqual([expect.any(String), prompt]);
    for (const content of [{ output: 'Found.' }, { decision: 'allow' }]) {
      const { inputRequests } = await reach(taskId, 'input_required');
      const [[key, form]] = Object.entries(inputRequests);
      expect(form.params.requestedSchema.required).toEqual(Object.keys(content));
      const update = (given) =>
        tasks.update(taskId, { [key]: { action: 'accept', content: given } });
      await expect(update({ decision: 'maybe' })).rejects.toMatchObject({ code: -32602 });
      await update(content);
      await update(content);
    }
    expect((await reach(taskId, 'completed')).result.content[0].text).toBe('Done.');
    expect(requests.slice(1).map(({ messages }) => messages.at(-1).content)).toEqual([
      'Found.',
      'hi\n',
    ]);
  });

  test('cancels only its own, and sees a failed job as a completed task', async () => {
    const { tasks, start, reach } = await connectTasks();
    const { taskId } = await start({ prompt: play(HANG) });
    const { tasks: stranger } = await connectTasks(client.as('other'));
    for (const attempt of [
      () => stranger.get(taskId),
      () => stranger.cancel(taskId),
      () => stranger.update(taskId, {}),
    ])
      await expect(attempt()).rejects.toThrow('Task not found');
    await tasks.cancel(taskId);
    await reach(taskId, 'cancelled');
    const failing = await start({ prompt: play(sh('true')), limits: { steps: 1 } });
    expect((await reach(failing.taskId, 'completed')).result.isError).toBe(true);
  });
});

test('a request that is turned down gets an error of JSON-RPC', async () => {
  const outcome = async (answer) => [(await answer).status, (await answer).body.error.code];
  expect(await outcome(client.as('wrong').post('/mcp', PING, ACCEPT))).toEqual([401, -32000]);
  expect(await outcome(client.post('/mcp', '{', ACCEPT))).toEqual([400, -32700]);
  expect(await outcome(client.get('/mcp', ACCEPT))).toEqual([405, -32000]);
  const hasty = client.as('hasty');
  expect((await hasty.post('/mcp', PING, ACCEPT)).status).toBe(200);
  const late = await hasty.post('/mcp', PING, ACCEPT);
  expect([late.status, late.body.error.data.code]).toEqual([429, 'rate_limited']);
  expect(late.headers.get('retry-after')).toMatch(/^\d+$/);
});

test("only errand's own pages and the listed ones may call", async () => {
  const statusFor = (Origin, Host = new URL(client.url).host) =>
    new Promise((resolve) => {
      const headers = { ...ACCEPT, Origin, Host, Authorization: `Bearer ${client.secret}` };
      request(`${client.url}/mcp`, { method: 'POST', headers }, (response) =>
        resolve(response.resume().statusCode),
      ).end(JSON.stringify(PING));
    });
  for (const origin of [client.url, 'https://errand.test', 'https://app.test'])
    expect(await statusFor(origin)).toBe(200);
  for (const origin of ['https://other.test', 'http://127.0.0.1:1', 'null'])
    expect(await statusFor(origin)).toBe(403);
  expect(await statusFor('http://rebound.test', 'rebound.test')).toBe(403);
});

test("a body may be larger than the library's own limit", async () => {
  const files = [{ path: 'large', content: 'x'.repeat(5_000_000) }];
  const job = await run({ prompt: play(DONE), files, track_changes: false });
  expect(job.status).toBe('completed');
});

test('a key that is revoked loses its subscription and its wait', async () => {
  const { secret } = (await client.post('/v1/keys', { name: 'brief' })).body;
  const host = await connectMcp(client.as(secret), MODERN);
  const subscription = await host.listen({ toolsListChanged: true });
  const { prompt, requests } = stack.model.play(HANG);
  const waiting = run({ prompt }, host);
  await until(() => requests.length);
  await client.send('DELETE', '/v1/keys/brief');
  await subscription.closed;
  expect((await waiting).prompt).toBe(prompt);
  await expect(host.listTools()).rejects.toThrow(/revoked/);
});

test('a server that closes answers a waiting call with its job', async () => {
  const held = gate();
  const { prompt, requests } = stack.model.play(after(held));
  const result = run({ prompt });
  await until(() => requests.length);
  service.signal('SIGTERM');
  expect(await result).toMatchObject({ prompt, status: 'running' });
  held.open();
});
