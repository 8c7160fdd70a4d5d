import { chmodSync, existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { cleanUp, listenOnLoopback, onCleanup } from '../../test/support/basics.js';
import { startHttpMock, startStateless } from '../../test/support/mcp.js';
import { call, DONE, sh, startTestModel } from '../../test/support/model.js';
import { openRuntime } from '../../test/support/runtime.js';
import { startSandbox } from '../../test/support/workspace.js';

let bench;

beforeAll(async () => {
  bench = await startSandbox();
});
afterAll(cleanUp);

const CORE = ['read_file', 'write_file', 'edit_file', 'list_dir', 'search_files', 'sh'];
const namesIn = ({ tools }) => tools.map((tool) => tool.function.name);

async function setUp(files) {
  const model = await startTestModel();
  const runtime = await openRuntime({ ERRAND_MODEL_URL: model.url }, files, bench);
  async function play(turns, request = {}, more = {}) {
    const { prompt, requests } = model.play(...turns, DONE);
    const ran = await runtime.run({ prompt, ...request }, more);
    return { ...ran, prompt, requests, results: ran.data('tool.ended') };
  }
  return { ...runtime, play };
}

test('with 200 MCP tools the first request is under 5,000 bytes, and a search loads the right one', async () => {
  const mock = await startHttpMock();
  const tools = Array.from({ length: 200 }, (_, at) => ({
    name: at === 137 ? 'whoami' : `tool_${at}`,
    description:
      at === 137
        ? 'Tells the identity of the session.'
        : `Handles records of kind ${at}. `.repeat(5),
    inputSchema: { type: 'object', properties: { id: { type: 'string' } } },
  }));
  mock.intercept = ({ id, method }, response) =>
    method === 'tools/list' &&
    Boolean(
      response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id, result: { tools } })),
    );
  const { play } = await setUp({
    'errand.yaml': { mcp: { crm: { url: mock.url, approval: 'allow' } } },
  });
  const { requests, results, data } = await play([
    call('find_tools', { query: 'session identity' }),
    call('mcp_crm_whoami'),
  ]);

  expect(Buffer.byteLength(JSON.stringify(requests[0]))).toBeLessThan(5000);
  expect(namesIn(requests[0])).toEqual([...CORE, 'find_tools']);
  expect(requests[0].tools.at(-1).function.description).toContain('mcp_crm_*');
  expect(namesIn(requests[1]).slice(0, 8)).toEqual([...CORE, 'find_tools', 'mcp_crm_whoami']);
  expect([results[1].output, data('context.changed')]).toEqual([
    expect.stringContaining('session-1'),
    [{ reason: 'tools_loaded' }],
  ]);
});

test.each([
  ['unpack a zip archive', 'unzip'],
  ['commit my changes', 'git_commit'],
  ['outlook email', 'read_msg'],
  ['rename a file', 'move_file'],
  ['git_log', 'git_log'],
])('a search for %j loads %s', async (query, name) => {
  const { play } = await setUp();
  const { requests } = await play([call('find_tools', { query })]);
  expect([namesIn(requests[0]).includes(name), namesIn(requests[1]).includes(name)]).toEqual([
    false,
    true,
  ]);
});

test('a tool works by its exact name unasked, and is offered when the agent names it', async () => {
  const { play } = await setUp({ 'agents/tidy.yaml': { tools: ['sh', 'tree'] } });
  expect((await play([sh('touch a'), call('tree')])).results[1]).toMatchObject({ status: 'ok' });
  const { requests, results } = await play([call('delete_file', { path: 'a' })], { agent: 'tidy' });
  expect([namesIn(requests[0]), results[0].output]).toEqual([
    ['sh', 'tree'],
    expect.stringContaining('no tool named'),
  ]);
});

test("a server's instructions reach a job that may use it, and its resources load on demand", async () => {
  const { url } = await startStateless();
  const { play } = await setUp({
    'errand.yaml': { mcpServers: { weather: { type: 'http', url, approval: 'allow' } } },
    'agents/plain.yaml': { tools: ['sh', 'mcp_weather_unknown'] },
  });
  const { requests, results } = await play([
    call('find_tools', { query: 'weather resources' }),
    call('mcp_weather_read_resource', { uri: 'note://a' }),
  ]);
  expect(requests[0].messages[0].content).toMatch(/data.*\nmcp_weather_\*: "Name cities in full."/);
  expect(namesIn(requests[0])).toContain('mcp_weather_forecast');
  expect(namesIn(requests[0])).not.toContain('mcp_weather_read_resource');
  expect(namesIn(requests[1])).toContain('mcp_weather_read_resource');
  expect(results[1].output).toContain('Buy milk');
  expect(JSON.stringify((await play([], { agent: 'plain' })).requests)).not.toContain('cities');
});

test('a few MCP tools are offered at once, ask by default, and follow the server', async () => {
  const mock = await startHttpMock();
  const { play } = await setUp({
    'errand.yaml': { mcp: { m: { url: mock.url }, dead: { command: 'false' } } },
  });
  expect((await play([call('mcp_m_whoami')])).halt.status).toBe('waiting');
  const added = { name: 'fresh', inputSchema: { type: 'object' } };
  const { requests, data } = await play([call('mcp_m_add', added)], {
    approvals: { 'mcp_*': 'allow' },
  });
  expect(requests.map((request) => namesIn(request).includes('mcp_m_fresh'))).toEqual([
    false,
    true,
  ]);
  expect([mock.count('initialize'), data('warning')]).toEqual([
    1,
    [{ code: 'mcp', message: expect.stringContaining('dead') }],
  ]);
});

test('a job whose server held state is told when that is gone', async () => {
  const mock = await startHttpMock();
  const { play, run } = await setUp({
    'errand.yaml': { mcp: { m: { url: mock.url, scope: 'job', approval: 'allow' } } },
  });
  const request = { approvals: { sh: 'ask' } };
  const { prompt, entries, requests, halt } = await play(
    [call('mcp_m_whoami'), sh('true')],
    request,
  );
  const answer = {
    type: 'action.resolved',
    at: entries[0].at,
    data: { id: halt.blockedOn, outcome: 'allowed' },
    private: { always: false },
  };
  await run({ prompt, ...request }, { past: [...entries, answer] });
  expect(requests.at(-1).messages.at(-1).content).toMatch(/state .* is gone/);
});

test("an agent's network governs commands and web tools alike", async () => {
  const [listed, other] = await Promise.all(
    ['listed', 'other'].map((text) => {
      const server = createServer((_, response) => response.end(text));
      onCleanup(() => server.close());
      return listenOnLoopback(server).then((port) => `127.0.0.1:${port}`);
    }),
  );
  const { play } = await setUp({ 'agents/online.yaml': { network: [listed] } });
  const turns = [listed, other].flatMap((host) => [
    sh(`curl -fsS http://${host}`),
    call('fetch_url', { url: `http://${host}` }),
  ]);
  const statuses = async (request) =>
    (await play(turns, request)).results.map(({ status }) => status);
  expect(await statuses({ agent: 'online' })).toEqual(['ok', 'ok', 'error', 'error']);
  expect(await statuses()).toEqual(['error', 'error', 'error', 'error']);
});

test('folder tools and skills are found beside the config file', async () => {
  const { play, services, warnings } = await setUp({
    'tools/tools.json': [
      { name: 'greet', description: 'Greets.' },
      { name: 'sh', description: 'Shadows.' },
    ],
    'tools/greet/run': '#!/bin/sh\necho "hello $1"',
    'skills/brew/SKILL.md': '---\nname: brew\ndescription: Makes tea.\n---\nBoil water.',
  });
  chmodSync(join(services.config.settings().tools_dir, 'greet/run'), 0o755);
  const { requests, results } = await play([
    call('greet', { args: "'a;b'" }),
    call('skill', { name: 'brew' }),
  ]);
  await play([]);
  expect(namesIn(requests[0])).toEqual([...CORE, 'skill', 'greet', 'find_tools']);
  expect(results).toMatchObject([
    { output: 'hello a;b\n' },
    { output: expect.stringContaining('Boil water.') },
  ]);
  expect(warnings).toEqual([expect.stringContaining('the name sh belongs to')]);
});

test.each([
  [{}, 600],
  [{ command_seconds: 5 }, 5],
])('with the limits %j a folder tool gets %d s', async (limits, seconds) => {
  const { play, services } = await setUp({
    'tools/tools.json': [{ name: 'image-drawer', description: 'Draws.' }],
    'tools/image-drawer/run.py': 'print("drawn")',
  });
  const run = jest.spyOn(services.sandbox, 'run');
  expect((await play([call('image-drawer')], { limits })).results[0].output).toBe('drawn\n');
  expect(run).toHaveBeenLastCalledWith(expect.objectContaining({ seconds }));
});

test('in a dry run no tool runs', async () => {
  const mock = await startHttpMock();
  const { play, foldersOf } = await setUp({
    'errand.yaml': { mcp: { m: { url: mock.url, approval: 'allow' } } },
  });
  const turns = [
    sh('touch a'),
    call('write_file', { path: 'a', content: '' }),
    call('mcp_m_whoami'),
    call('tree'),
  ];
  const { results } = await play(turns, { dry_run: true }, { session: 'dry' });
  expect(results.map(({ output }) => output)).toEqual(
    turns.map(() => '[dry-run] Tool not executed.'),
  );
  expect([existsSync(join(foldersOf('dry').workspace, 'a')), mock.count('tools/call')]).toEqual([
    false,
    0,
  ]);
});

test.each([
  ['is denied', 'docs', (url) => ({ docs: { url, approval: 'deny' } })],
  [
    'is added under the prefix of an allowed one',
    'docs_admin',
    (url) => ({ docs: { url, approval: 'allow' }, docs_admin: { url } }),
  ],
])('an MCP server that %s while a job waits is not called', async (_, server, edit) => {
  const { url } = await startHttpMock();
  const { play, run, write } = await setUp({
    'errand.yaml': { mcp: { docs: { url, approval: 'allow' } } },
  });
  const { prompt, entries } = await play([call(`mcp_${server}_whoami`)]);
  write('errand.yaml', { mcp: edit(url) });
  const { data } = await run({ prompt }, { past: entries.slice(0, 1) });
  expect(data('tool.ended')).toMatchObject([{ status: 'error' }]);
});
