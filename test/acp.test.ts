import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { type McpServer, ndJsonStream } from '@agentclientprotocol/sdk';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { connectEditor } from './support/acp.js';
import { cleanUp, processesWith, scratchFolder, uniqueSleep, until } from './support/basics.js';
import { type Desk, openDesk } from './support/desk.js';
import { startHttpMock, STDIO_MOCK } from './support/mcp.js';
import { call, DONE, HANG, sh, startTestModel, type TestModel } from './support/model.js';
import { errand, INTERACTIVE } from './support/process.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB';

async function startAgent(desk: Desk, agentFile: string) {
  desk.write('agent.yaml', agentFile);
  const child = errand(['-acp', '-config', 'agent.yaml'], desk.folder, desk.env, INTERACTIVE);
  const { stdin, stdout } = child.pipes;
  const editor = await connectEditor(ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout)));
  async function open(mcpServers: McpServer[] = []) {
    const cwd = realpathSync(scratchFolder());
    return Object.assign(await editor.open(cwd, mcpServers), { cwd });
  }
  return { child, agent: editor.agent, open };
}

let model: TestModel;
let shared: Awaited<ReturnType<typeof startAgent>>;
beforeAll(async () => {
  model = await startTestModel();
  shared = await startAgent(openDesk(model.url), 'yolo: false');
});
afterAll(cleanUp);

test("streams a turn in mini-me's forms, in the session's directory", async () => {
  const session = await shared.open();
  await until(() => session.updates.length);
  session.answers.push('allow');
  const scenario = model.play(sh('pwd'), (_, stream) => {
    stream.delta({ reasoning_content: 'Hm.' });
    return { text: 'All done.' };
  });
  expect(await session.prompt(scenario.prompt)).toEqual({
    stopReason: 'end_turn',
    usage: { inputTokens: 200, outputTokens: 20, totalTokens: 220 },
  });
  const toolCall = { title: 'sh: pwd', kind: 'execute', rawInput: { cmd: 'pwd' } };
  expect(session.updates).toMatchObject([
    { sessionUpdate: 'available_commands_update' },
    { sessionUpdate: 'tool_call', ...toolCall },
    { sessionUpdate: 'tool_call_update', status: 'in_progress' },
    { status: 'completed', rawOutput: { output: `${session.cwd}\n` } },
    { sessionUpdate: 'agent_thought_chunk', content: { type: 'text', text: 'Hm.' } },
    { sessionUpdate: 'agent_message_chunk', content: { text: 'All ' } },
    { sessionUpdate: 'agent_message_chunk', content: { text: 'done.' } },
  ]);
  const [request] = session.asked;
  expect(request?.toolCall).toMatchObject(toolCall);
  expect(request?.options.map(({ optionId, kind }) => `${optionId} ${kind}`)).toEqual([
    'allow allow_once',
    'allow_always allow_always',
    'reject reject_once',
    'never reject_always',
  ]);
});

test('keeps "always" and "never" for one session, and takes an unknown answer as a refusal', async () => {
  const session = await shared.open();
  const write = call('write_file', { path: 'a', content: 'x' });
  session.answers.push('maybe', 'allow_always', 'never');
  await session.prompt(model.play(sh('touch no'), sh('touch 1', 'touch 2'), write, DONE).prompt);
  await session.prompt(model.play(sh('touch 3'), write, DONE).prompt);
  expect(session.asked).toHaveLength(3);
  expect(session.asked[2]?.toolCall.content).toEqual([
    { type: 'diff', path: join(session.cwd, 'a'), newText: 'x' },
  ]);
  const made = ['no', '1', '2', '3', 'a'].filter((name) => existsSync(join(session.cwd, name)));
  expect(made).toEqual(['1', '2', '3']);

  const fresh = await shared.open();
  const scenario = model.play(sh('true'), DONE);
  fresh.answers.push('reject');
  await fresh.prompt(scenario.prompt);
  expect(fresh.asked).toHaveLength(1);
  expect(fresh.updates).toContainEqual(expect.objectContaining({ status: 'failed' }));
  expect(scenario.requests[0]?.messages).toHaveLength(2);
});

test("asks before git runs, since a repository's config can name programs", async () => {
  const session = await shared.open();
  const tools = ['git_status', 'git_diff', 'git_log', 'git_branch'];
  session.answers.push(...tools.map(() => 'reject'));
  await session.prompt(model.play(...tools.map((name) => call(name, {})), DONE).prompt);
  expect(session.asked.map(({ toolCall }) => toolCall)).toMatchObject(
    tools.map((title) => ({ title, kind: 'execute' })),
  );
});

test('a turn that is cancelled in a reply, a question or a command leaves the conversation', async () => {
  const session = await shared.open();
  const first = model.play(DONE);
  await session.prompt(first.prompt);

  const hanging = model.play(HANG);
  const turns = [session.prompt(hanging.prompt)];
  await until(() => hanging.requests.length);
  await expect(session.prompt('Too soon.')).rejects.toThrow(/middle of a turn/);
  await session.cancel();
  turns.push(session.prompt(model.play(sh('true')).prompt));
  await until(() => session.asked.length);
  await session.cancel();
  const sleep = uniqueSleep();
  session.answers.push('allow');
  turns.push(session.prompt(model.play(sh(sleep)).prompt));
  await until(() => processesWith(sleep).length);
  await session.cancel();

  const last = model.play(DONE);
  turns.push(session.prompt(last.prompt));
  const reasons = (await Promise.all(turns)).map(({ stopReason }) => stopReason);
  expect(reasons).toEqual(['cancelled', 'cancelled', 'cancelled', 'end_turn']);
  const said = last.requests[0]?.messages.slice(1).map(({ content }) => content);
  expect(said).toEqual([first.prompt, 'Done.', last.prompt]);
  await until(() => processesWith(sleep).length === 0);
});

test('the step limit and a reply that was cut off have stop reasons of their own', async () => {
  const { open } = await startAgent(openDesk(model.url), 'limits: { steps: 2 }');
  const session = await open();
  const long = model.play(call('list_dir'), call('tree'), DONE);
  expect(await session.prompt(long.prompt)).toEqual({
    stopReason: 'max_turn_requests',
    usage: { inputTokens: 200, outputTokens: 20, totalTokens: 220 },
  });
  const cut = model.play((_, stream) => {
    stream.delta({ content: 'Half' }, 'length').response.end('data: [DONE]\n\n');
  });
  expect((await session.prompt(cut.prompt)).stopReason).toBe('max_tokens');
  // The client can ask to go on, and the model still knows what it has done.
  expect(cut.requests[0]?.messages.filter(({ role }) => role === 'tool')).toHaveLength(2);
  expect((await session.prompt(model.play(DONE).prompt)).stopReason).toBe('end_turn');
});

test('a failed turn and a bad request are errors that say why', async () => {
  const session = await shared.open();
  const looping = model.play(...Array.from({ length: 10 }, () => call('list_dir')));
  await expect(session.prompt(looping.prompt)).rejects.toMatchObject({
    code: -32603,
    message: expect.stringMatching(/repeated the same/),
  });
  await expect(
    session.prompt('See.', { type: 'image', mimeType: 'image/png', data: 'AAAA' }),
  ).rejects.toMatchObject({ code: -32602, message: expect.stringMatching(/PNG/) });
  await expect(shared.agent.request('session/new', { cwd: '.', mcpServers: [] })).rejects.toThrow(
    /absolute path/,
  );
});

test("takes an editor's MCP servers, images and attached files", async () => {
  const http = await startHttpMock();
  const { child, open } = await startAgent(openDesk(model.url), 'yolo: false');
  const session = await open([
    { name: 'My docs', command: process.execPath, args: [STDIO_MOCK], env: [] },
    {
      type: 'http',
      name: 'My/docs',
      url: http.url,
      headers: [{ name: 'Authorization', value: 'Bearer k' }],
    },
  ]);
  session.answers.push('allow', 'allow');
  const scenario = model.play(call('mcp_My_docs_whoami'), call('mcp_My_docs2_whoami'), DONE);
  await session.prompt(
    scenario.prompt,
    { type: 'image', mimeType: 'image/png', data: PNG },
    { type: 'resource', resource: { uri: 'file:///a.txt', text: 'Inside.' } },
  );
  const [, user, ...rest] = scenario.requests[2]?.messages ?? [];
  expect(user).toMatchObject({
    content: expect.stringContaining('file:///a.txt]\nInside.'),
    images: [`data:image/png;base64,${PNG}`],
  });
  expect(rest.filter(({ role }) => role === 'tool').map(({ content }) => content)).toEqual([
    expect.stringMatching(/^\d+$/),
    'session-1',
  ]);
  expect(http.seen[0]?.authorization).toBe('Bearer k');

  const other = model.play(DONE);
  await (await open()).prompt(other.prompt);
  expect(JSON.stringify(other.requests[0]?.tools)).not.toContain('mcp_');
  child.pipes.stdin.end();
  expect(await child.exited).toBe(0);
  await until(() => !existsSync(`/proc/${rest[1]?.content}`));
});

test('takes a file of unknown keys and bash for sh, and exits in mid-command when its input closes', async () => {
  const desk = openDesk(model.url);
  const file = 'server: ${UNSET}\nmodel: { name: qwen }\ntools: [bash]\nyolo: true';
  const { child, open } = await startAgent(desk, file);
  const sleep = uniqueSleep();
  const scenario = model.play(sh(sleep));
  const turn = (await open()).prompt(scenario.prompt).catch(() => undefined);
  await until(() => processesWith(sleep).length);
  child.pipes.stdin.end();

  expect(await child.exited).toBe(0);
  await turn;
  expect(child.stderr).toMatch(/agent.yaml:1: .* server.*\n.*agent.yaml:2: .* model/);
  expect(scenario.requests[0]?.tools?.map((tool) => tool.function.name)).toEqual(['sh']);
  expect(desk.stateFiles()).toEqual([]);
  await until(() => processesWith(sleep).length === 0);
});

test('with no model it says so in its last line, and downloads none', async () => {
  const desk = openDesk('');
  // Were a download tried, it would stay on this machine.
  const child = errand(['-acp'], desk.folder, { ...desk.env, HF_ENDPOINT: model.url });
  expect(await child.exited).toBe(2);
  expect(child.stderr).toMatch(/^errand: No model is configured. Set ERRAND_MODEL_URL.*\n$/);
  expect(child.stdout).toBe('');
});
