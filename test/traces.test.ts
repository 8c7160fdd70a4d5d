import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '#client';
import { cleanUp, PROJECT, until } from './support/basics.js';
import { startCollector } from './support/collector.js';
import { startHttpMock } from './support/mcp.js';
import { call, DONE, HANG, sh } from './support/model.js';
import { NODE, Process } from './support/process.js';
import { ProviderError } from './support/scripted-model.js';
import { SECRET, Stack } from './support/stack.js';

const CALLER = 'cd'.repeat(8);
const COLLECTOR_KEY = 'key-of-the-collector';
const ERROR = 2;
const NATIVE_APIS = ['responses', 'anthropic'];

let stack;
let collector;
let mcp;
let front;
let client;
let jobs;
let schedules;
let worker;
let traces = 0;

beforeAll(async () => {
  [collector, mcp] = await Promise.all([startCollector(), startHttpMock()]);
  stack = await Stack.open({
    env: {
      ERRAND_LEASE_SECONDS: '2',
      OTEL_EXPORTER_OTLP_HEADERS: `x-key=${COLLECTOR_KEY}`,
      OTEL_BSP_SCHEDULE_DELAY: '10',
      // Longer than any test, so that only errand's own limits can end a wait for the collector.
      OTEL_EXPORTER_OTLP_TIMEOUT: '3600000',
      OTEL_BSP_EXPORT_TIMEOUT: '3600000',
    },
  });
  writeFileSync(join(stack.folder, '.env'), `OTEL_EXPORTER_OTLP_ENDPOINT=${collector.url}\n`);
  const forEachApi = (make) => Object.fromEntries(NATIVE_APIS.map((api) => [api, make(api)]));
  const config = {
    mcp: { browser: { url: mcp.url, approval: 'allow' } },
    providers: forEachApi((api) => ({ api, url: stack.model.url, key: 'key-of-the-model' })),
    models: forEachApi((api) => ({ provider: api, id: 'scripted' })),
  };
  writeFileSync(join(stack.folder, 'errand.yaml'), JSON.stringify(config));
  stack.addAgent('lead', { tools: ['*', 'delegate'] });
  [{ process: front, client }, worker] = await Promise.all([
    stack.api({ OTEL_SERVICE_NAME: 'front' }),
    stack.worker(),
  ]);
  ({ jobs, schedules } = new Client({ url: client.url, key: SECRET }));
});
afterAll(cleanUp);

function beginTrace(flags = '01') {
  const trace = String(++traces).padStart(32, '0');
  return { trace, traceparent: `00-${trace}-${CALLER}-${flags}` };
}

const spansOf = (trace) => collector.spans.filter((span) => span.trace === trace);

/** A trace's names, in the order in which they began, each indented under its parent. */
function drawTree(trace, parent = CALLER) {
  return spansOf(trace)
    .filter((span) => span.parent === parent)
    .toSorted((a, b) => a.start - b.start)
    .flatMap(({ id, name }) => [name, ...drawTree(trace, id).map((line) => `  ${line}`)]);
}

test("a job, its calls and its child are in the caller's trace, with none of their texts", async () => {
  const { trace, traceparent } = beginTrace();
  const child = stack.model.play({ text: 'A private answer.' });
  const { prompt, requests } = stack.model.play(
    sh('env; echo private; exit 3'),
    call('mcp_browser_whoami'),
    call('private_tool'),
    call('delegate', { prompt: child.prompt }),
    DONE,
  );
  const job = await jobs.run({ prompt, agent: 'lead' }, { traceparent });
  expect(await collector.spanOfJob(job.id)).toMatchObject({
    service: 'errand',
    start: Date.parse(job.created_at),
    attributes: {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': 'lead',
      'gen_ai.conversation.id': job.session,
      'gen_ai.usage.input_tokens': 600,
    },
  });
  const chat = '  chat scripted';
  expect(drawTree(trace)).toEqual([
    'invoke_agent lead',
    ...['sh', 'mcp_browser_whoami', 'unknown', 'delegate'].flatMap((tool) => [
      chat,
      `  execute_tool ${tool}`,
    ]),
    '    invoke_agent lead',
    `    ${chat}`,
    chat,
  ]);

  const find = (name) => spansOf(trace).find((span) => span.name === name);
  const toParent = ({ id }) => `00-${trace}-${id}-01`;
  expect(find('chat scripted')).toMatchObject({
    kind: 3,
    attributes: {
      'gen_ai.provider.name': 'openai',
      'gen_ai.request.model': 'scripted',
      'gen_ai.response.model': 'scripted',
      'gen_ai.usage.output_tokens': 10,
      'gen_ai.usage.cache_read.input_tokens': 0,
    },
  });
  expect(find('execute_tool unknown')).toMatchObject({
    status: { code: ERROR },
    attributes: { 'error.type': 'unknown_tool' },
  });
  expect(requests[0].raw.headers.traceparent).toBe(toParent(find('chat scripted')));
  expect(mcp.seen.find(({ method }) => method === 'tools/call').params).toMatchObject({
    _meta: { traceparent: toParent(find('execute_tool mcp_browser_whoami')) },
  });

  expect(collector.requests[0]).toMatchObject({
    url: '/v1/traces',
    headers: { 'x-key': COLLECTOR_KEY, 'content-type': 'application/x-protobuf' },
  });
  const sent = collector.requests.map(({ body }) => body.toString('latin1')).join();
  expect(sent).not.toMatch(/private|scenario/);
  const printed = requests[1].messages.at(-1).content;
  expect(printed).toContain('PATH=');
  expect(printed).not.toContain(COLLECTOR_KEY);
});

test('a traceparent is no part of a request, and a later job joins the trace of its own caller', async () => {
  const [first, second] = [beginTrace(), beginTrace()];
  const create = ({ traceparent }) =>
    jobs.create({ prompt: 'Hello.' }, { traceparent, idempotencyKey: 'once' });
  const { id } = await create(first);
  expect((await create(second)).id).toBe(id);
  expect((await collector.spanOfJob(id)).trace).toBe(first.trace);
  expect(await jobs.request(id)).not.toHaveProperty('traceparent');
  const again = await jobs.retry(id, {}, second);
  await schedules.create({
    name: 'paused',
    cron: '0 0 * * *',
    paused: true,
    job: { prompt: 'Hi.' },
  });
  for (const later of [again, await schedules.run('paused', second)])
    expect((await collector.spanOfJob(later.id)).trace).toBe(second.trace);
});

test.each(NATIVE_APIS)('a refusal in the protocol %s fails two spans', async (model) => {
  const { trace, traceparent } = beginTrace();
  const { prompt, requests } = stack.model.play(() => {
    throw new ProviderError(403, 'No.');
  });
  await collector.spanOfJob((await jobs.create({ prompt, model }, { traceparent })).id);
  const failed = { status: { code: ERROR }, attributes: { 'error.type': 'model_error' } };
  expect(spansOf(trace)).toMatchObject([{ name: `chat ${model}`, ...failed }, failed]);
  expect(requests[0].raw.headers.traceparent).toBe(`00-${trace}-${spansOf(trace)[0].id}-01`);
});

test('an unsampled trace sends nothing, and a malformed one begins a new trace', async () => {
  const { trace, traceparent } = beginTrace('00');
  const { prompt, requests } = stack.model.play(DONE);
  await jobs.run({ prompt }, { traceparent });
  expect(requests[0].raw.headers.traceparent).toMatch(new RegExp(`^00-${trace}-\\w{16}-00$`));

  const { body } = await client.post('/v1/jobs', { prompt }, { traceparent: 'nonsense' });
  expect((await collector.spanOfJob(body.id)).parent).toBeUndefined();
  expect(spansOf(trace)).toEqual([]);
});

test.each([
  ['/openai/v1/responses', () => ({ model: 'default', input: 'Hello.' })],
  [
    '/a2a/default/message:send',
    () => ({ message: { messageId: '1', role: 'ROLE_USER', parts: [{ text: 'Hello.' }] } }),
  ],
  [
    '/mcp',
    (_meta) => ({
      jsonrpc: '2.0',
      id: 1,
      method: 'tools/call',
      params: { name: 'run_job', arguments: { prompt: 'Hello.' }, _meta },
    }),
  ],
])("a job from %s is in the caller's trace", async (path, makeBody) => {
  const { trace, traceparent } = beginTrace();
  const { status } = await client.post(path, makeBody({ traceparent }), {
    'Content-Type': 'application/json',
    Accept: 'application/json, text/event-stream',
    'A2A-Version': '1.0',
    // MCP's own field wins over the header.
    traceparent: path === '/mcp' ? beginTrace().traceparent : traceparent,
  });
  expect(status).toBe(200);
  await until(() => spansOf(trace).length === 2);
  expect(drawTree(trace)).toEqual(['invoke_agent default', '  chat scripted']);
});

test("the docs' example runs", async () => {
  const page = readFileSync(join(PROJECT, 'docs/protocols.md'), 'utf8');
  const [, code] = /^## Traces$.*?^```js\n(.*?)^```/ms.exec(page);
  const env = { ERRAND_URL: client.url, ERRAND_API_KEY: SECRET };
  const example = new Process([...NODE, '--input-type=module'], PROJECT, env, code);
  const { trace, parent } = await collector.spanOfJob(await example.prints(/job_\w+/));
  expect(code).toContain(`00-${trace}-${parent}-01`);
});

test('a collector that refuses or hangs holds no job', async () => {
  collector.mood = 401;
  await jobs.run({ prompt: 'Hello.' });
  await worker.prints(/the collector takes no spans/);
  collector.mood = 'hangs';
  expect((await jobs.run({ prompt: 'Hello.' })).status).toBe('completed');
  collector.mood = 'takes';
  collector.hangUp();
  await jobs.run({ prompt: 'Hello.' });
  await worker.prints(/the collector takes spans again/);
});

test('the trace is whole after a takeover, and after an end in the API', async () => {
  const { trace, traceparent } = beginTrace();
  const { prompt, requests } = stack.model.play(call('list_dir'), (request, stream) =>
    requests.length === 2 ? HANG(request, stream) : call('ask'),
  );
  const caller_tools = [{ name: 'ask', description: 'Ask.' }];
  const { id } = await jobs.create({ prompt, caller_tools }, { traceparent });
  await until(() => requests.length === 2 && spansOf(trace).length === 2);
  await worker.kill();
  const next = await stack.worker();
  await jobs.wait(id);
  await next.kill('SIGTERM');
  await jobs.cancel(id);

  expect(await collector.spanOfJob(id)).toMatchObject({
    service: 'front',
    attributes: { 'errand.job.status': 'cancelled' },
  });
  expect(drawTree(trace)).toEqual([
    'invoke_agent default',
    '  chat scripted',
    '  execute_tool list_dir',
    '  chat scripted',
    '  execute_tool ask',
  ]);
});

test('a collector that hangs does not keep a process from stopping', async () => {
  collector.mood = 'hangs';
  const sent = collector.requests.length;
  await jobs.cancel((await jobs.create({ prompt: 'Hello.' })).id);
  await until(() => collector.requests.length > sent);
  expect(await front.kill('SIGTERM')).toBe(0);
});
