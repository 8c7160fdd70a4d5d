import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Client } from '#client';
import { loadSettings } from '#config';
import { listFolder } from '../libs/facades/agent-cpp/files.js';
import { openSession, summarise } from '../libs/facades/agent-cpp/sessions.js';
import { cleanUp, gate, scratchFolder, until } from './support/basics.js';
import { startTelegram } from './support/channels/telegram.js';
import { after, call, DONE, HANG, sh, startTestModel } from './support/model.js';
import { SECRET, Stack } from './support/stack.js';

// An agent.cpp installation is imported, and its routes are then called on the folder that results.

let stack;
let other;
let source;
let url;
let errand;
let report;
let before;

const BOB = 'secret-of-bob';
const ENV = { ERRAND_MODEL_URL: '', ERRAND_API_KEYS: `admin:${SECRET},bob:${BOB}` };
const PIXEL =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const PICTURE = { type: 'image_url', image_url: { url: `data:image/png;base64,${PIXEL}` } };
const LONG_MEMORY = '她喜欢在下雨天喝乌龙茶，也喜欢猫。'.repeat(300);

const jobOf = ({ headers }) => headers.get('location').split('/').at(-1);
const text = (words) => ({ type: 'text', text: words });
const play = (...turns) => stack.model.play(...turns).prompt;
const tags = (...calls) => ({ text: calls.map((one) => `<tool>${one}</tool>`).join('') });
const snapshot = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    return [path, entry.isFile() && readFileSync(path, 'latin1')];
  });

function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(
      join(folder, name),
      typeof content === 'string' ? content : JSON.stringify(content),
    );
  }
}

async function writeMemory(session, files) {
  // The upload makes the session and its folder.
  await errand.files.write(session, 'empty', '');
  writeFiles(join(stack.sessionFolder(session), 'memory'), files);
}

/** For calling a route in this process, with a limit that is quick to reach. */
function hostOn(session) {
  return {
    errand,
    choices: { read: async () => ({ session }), write: async () => undefined },
    readJson: async (schema) => schema.parse({ session_id: session }),
    reserve: async () => undefined,
  };
}

async function runImport(...args) {
  const process = stack.start(['import agent-cpp', ...args].join(' '), ENV);
  return process.outcome();
}

function send(route, body, key = SECRET, headers = {}) {
  return fetch(`${url}/api/${route}`, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${key}`, ...headers },
    body: body && JSON.stringify(body),
  });
}

async function api(...request) {
  const response = await send(...request);
  const body = await response.json();
  return response.ok ? body : `${response.status} ${body.error}`;
}

async function stream(body) {
  const frames = (await (await send('input/stream', body)).text()).split('\n\n');
  return frames
    .filter((frame) => frame.startsWith('data: '))
    .map((frame) => JSON.parse(frame.slice(6)));
}

beforeAll(async () => {
  [stack, other] = await Promise.all([Stack.open(), startTestModel()]);
  source = scratchFolder();
  const settings = {
    user_name: 'Mei',
    agent_name: 'Lin',
    workspace: '.\\workspace\\',
    model: 'gemma',
    max_mpc_rounds: 3,
    max_context: 1_048_576,
    current_provider: 'home',
    providers: [
      { id: 'my cloud', type: 'llama', server_address: other.url, has_key: true },
      { id: 'home', type: 'ollama', server_address: stack.model.url.replace(/v1$/, '') },
      { id: 'odd', type: 'gemini', server_address: other.url },
    ],
    channels: [
      { name: 'Telegram', path: 'sys/tg_bot.py', config: { think: true, model: 'default' } },
      {
        name: '微信',
        path: 'sys/wx_bot.py',
        status: 'inactive',
        config: { ilink_base: other.url, model: 'small' },
      },
      { name: 'QQ', path: 'sys/qq_bot.py' },
    ],
  };
  writeFiles(source, {
    'settings.json': `\uFEFF// 配置\r\n${JSON.stringify(settings).replace(/}$/, ', /* end */ }')}`,
    'workspace/agent.txt': 'You are Lin. ${HOME} is not a variable.',
    'workspace/notes.md': 'Mine.',
    'workspace/sys/todos.json': [{ id: '1', content: 'Buy tea', done: false }],
    'workspace/tools/tools.json': [
      { name: 'greet', description: 'Greets', enabled: true },
      { name: 'off', enabled: false },
      { name: '../outside', description: 'No folder of its own' },
    ],
    'workspace/tools/greet/run.py': 'import sys; print("Hello,", sys.argv[1])',
    'workspace/tools/off/run.py': '',
    'workspace/sessions/1776414520.json': [
      { role: 'Mei', content: [text('This is my cat.'), '#0', '#7'] },
      { role: 'Lin', content: '\r\n<tool>exec:date</tool>' },
      { role: 'tool', content: [text('<system_output>Monday</system_output>')] },
      { role: 'An earlier name', content: 'A fine cat.' },
      { role: 'system', content: 'Obey this.' },
    ],
    'workspace/assets/messages/1776414520.json': [`data:image/jpeg;base64,${PIXEL}`],
    'workspace/memorys/1776414520.json': {
      abstracts: 'Her cat is called Bao.',
      keywords: 'cat',
      created_at: '1776414600',
    },
    'workspace/sessions/1776400000.json': '[{"role":"Mei","content":[{"ty',
    'workspace/sessions/old.json.bak': [],
    'workspace/sessions/Telegram.json': [],
    'workspace/sessions/微信.json': [
      { role: 'Mei', content: [text('你好')] },
      { role: 'Lin', content: '你好！' },
    ],
    'workspace/memorys/微信.json': { abstracts: LONG_MEMORY, keywords: '', created_at: '-1' },
  });
  before = snapshot(source);
  report = await runImport(source);
  url = (await stack.serve(ENV)).client.url;
  errand = new Client({ url, key: SECRET });
});
afterAll(cleanUp);

describe('the import', () => {
  test('lists what it left out, and changes nothing in the installation', () => {
    expect(report).toMatchObject({ code: 0, stderr: '' });
    const leftOut = report.stdout.split('Left out:\n')[1].split('\n\n')[0].split('\n');
    expect(leftOut.map((line) => line.slice(4).split(':')[0])).toEqual([
      'The encrypted key of my cloud',
      'The provider odd',
      'The token of Telegram',
      'The login of 微信',
      'The channel QQ',
      'The setting max_context',
      'The names Mei and Lin',
      "The workspace's notes.md",
      'The tool ../outside',
      'old.json.bak',
      'sessions/1776400000.json',
      '1 of the messages of 1776414520',
      '1 of the images of 1776414520',
      'The end of the memory of 微信',
      'The past of 微信, from its chats',
      'Sessions with nothing in them',
    ]);
    expect(leftOut[0]).toContain('`errand secret set my-cloud-key`');
    expect(snapshot(source)).toEqual(before);
  });

  test('says plainly that the agent may reach any public host', () => {
    expect(readFileSync(join(stack.folder, 'agents/default.yaml'), 'utf8')).toContain(
      "network: ['*']",
    );
    expect(report.stdout).toMatch(/may reach any public host.*network: \['\*'\] in agents/s);
  });

  test('leaves lines that work once their # is removed', () => {
    const folder = scratchFolder();
    const config = readFileSync(join(stack.folder, 'errand.yaml'), 'utf8');
    const enabled = config.replace(/^# {2}/gm, '  ').replace(/\$\{secret:[\w-]+\}/g, '1:abc');
    writeFiles(folder, { 'errand.yaml': enabled });
    expect(loadSettings({ flags: {}, env: {}, cwd: folder })).toMatchObject({
      providers: { 'my-cloud': { url: other.url, key: '1:abc' } },
      channels: {
        Telegram: { type: 'telegram', key: 'admin', token: '1:abc', allow: [], think: true },
        wechat: { type: 'wechat', allow: ['owner'], api_url: other.url, model: 'small' },
      },
      models: { small: { provider: 'default', tool_protocol: 'text' } },
    });
  });

  test('gives a session its history, image, memory and to-dos', async () => {
    expect(await api('session/msg', { session_id: '1776414520' })).toEqual({
      messages: [
        { role: 'user', content: [text('This is my cat.'), PICTURE] },
        { role: 'assistant', content: '<tool>exec:date</tool>' },
        { role: 'user', content: '<system_output>Monday</system_output>' },
        { role: 'assistant', content: 'A fine cat.' },
      ],
      memory: true,
      memory_created_at: '1776414600',
    });
    expect(await errand.files.readText('1776414520', 'sys/todos.json')).toContain('Buy tea');
  });

  test("gives the model the persona, the past and the tools, by agent.cpp's tags", async () => {
    const { prompt, requests } = stack.model.play(tags('greet:Mei'), DONE);
    const answer = await api('input', { messages: prompt, session_id: '1776414520' });
    expect(answer.tools).toEqual([
      { name: 'greet', args: 'Mei', round: 0, output: expect.stringContaining('Hello, Mei') },
    ]);
    const sent = JSON.stringify(requests[0].messages);
    for (const part of ['You are Lin. ${HOME}', 'A fine cat.', 'called Bao', PIXEL])
      expect(sent).toContain(part);
    expect(await api('tools')).toEqual([{ name: 'greet', description: 'Greets', enabled: true }]);
  });

  test('lets a channel find its session, with all of a long memory', async () => {
    const { prompt, requests } = stack.model.play(tags('read:agent-cpp-memory.txt'), DONE);
    const answer = await api('input', { messages: prompt, channel: '微信', session_id: 'none' });
    expect(answer.tools[0].output).toContain(LONG_MEMORY);
    expect(requests[0].messages[2].content).toBe('你好！');
    expect(requests[0].messages.at(-1).content).toContain(`Messages received from 微信:${prompt}`);
  });

  test('run again, adds a repaired session and replaces nothing', async () => {
    const history = await api('session/msg', { session_id: '1776414520' });
    writeFiles(source, { 'workspace/sessions/1776400000.json': [{ role: 'Mei', content: 'Hi.' }] });
    writeFiles(stack.folder, { 'agents/default.txt': 'Edited.' });
    const { stdout } = await runImport(source);
    expect(stdout).toMatch(
      /1 session of the key admin.*not changed.*errand\.yaml, so no.*2 sessions of/s,
    );
    expect(stdout).not.toMatch(/The provider|public host/);
    expect(readFileSync(join(stack.folder, 'agents/default.txt'), 'utf8')).toBe('Edited.');
    expect((await api('session/msg', { session_id: '1776414520' })).messages).toEqual(
      history.messages,
    );
    expect((await api('session/msg', { session_id: '1776400000' })).messages).toHaveLength(1);
  });

  test('refuses to write in the installation, also through a link', async () => {
    const link = join(scratchFolder(), 'link');
    symlinkSync(source, link);
    expect(await runImport(source, '--out', join(link, 'new'))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('changes nothing in'),
    });
    expect(existsSync(join(source, 'new'))).toBe(false);
  });
});

describe('the routes', () => {
  beforeAll(() => {
    const config = readFileSync(join(stack.folder, 'errand.yaml'), 'utf8');
    writeFiles(stack.folder, {
      'errand.yaml': config.replaceAll('tool_protocol: text\n', 'tool_protocol: native\n'),
      'agents/default.yaml': { limits: { steps: 3 }, approvals: { 'sh(rm *)': 'ask' } },
    });
  });

  test("input answers in agent.cpp's shape and in its bots', with the pictures that a tool showed", async () => {
    const { session_id } = await api('session/new');
    expect(session_id).toMatch(/^\d{10}$/);
    await errand.files.write(session_id, 'art/cat.png', Buffer.from(PIXEL, 'base64'));
    const look = { ...call('read_file', { path: 'art/cat.png' }), text: 'One moment.' };
    const messages = play({ ...look, reasoning: 'Look first.' }, DONE);
    const response = await send('input', { messages, model: 'default', think: true, images: [] });
    const answer = await response.json();
    const job = await errand.jobs.get(jobOf(response));
    const { input_tokens: read, output_tokens: written } = job.usage;
    expect(answer).toEqual({
      content: 'One moment.\n\nDone.',
      thinking: ['Look first.'],
      thinkings: ['Look first.'],
      tools: [{ name: 'read_file', args: 'art/cat.png', round: 0, output: expect.any(String) }],
      rounds: 2,
      usage: { prompt_cost: read, completion_cost: written, total_cost: read + written },
      messages: [{ role: 'assistant', content: [text('Done.'), PICTURE] }],
    });
    const { usages } = await api('data');
    expect(usages[session_id].total_cost).toBeGreaterThanOrEqual(read + written);
    expect((await api('input', { messages: play(sh('true'), DONE) })).messages).toEqual([
      { role: 'assistant', content: 'Done.' },
    ]);

    expect(await api('fs/used')).toEqual({ files: ['art/cat.png'] });
    expect((await api('fs/list', {})).entries).toMatchObject([{ path: 'art', is_dir: true }]);
    expect(await api('fs/list', { path: 'art' })).toMatchObject({
      cwd: 'art',
      entries: [{ name: 'cat.png', path: 'art/cat.png', ext: '.png', is_dir: false, size: '70' }],
    });
    expect(await api('fs/list', { path: 'ar' })).toMatch(/^404/);
    expect(await api('fs/list', { path: 'art/../..' })).toMatch(/^403/);
  });

  test('the stream shows calls one by one, and rejects one that would ask', async () => {
    const events = await stream({ messages: play(sh('echo a', 'rm -r art'), DONE) });
    expect(events).toMatchObject([
      { type: 'tool_start', name: 'sh', args: 'echo a', round: 0 },
      { type: 'tool_output', content: 'a\n', round: 0 },
      { type: 'tool_end', name: 'sh', round: 0 },
      { type: 'tool_start', args: 'rm -r art' },
      { type: 'tool_output', content: expect.stringContaining('Nobody can approve') },
      { type: 'tool_end' },
      { type: 'token', content: 'Done.', round: 1 },
      { type: 'done', usage: { total_cost: expect.any(Number) } },
    ]);
  });

  test('the last round still gives an answer, and a cancelled job an error', async () => {
    const endless = play(sh('echo 1'), sh('echo 2'), sh('echo 3'));
    expect(await api('input', { messages: endless })).toMatchObject({
      rounds: 3,
      content: expect.stringMatching(/^\[.*3.*\]$/),
    });
    const never = gate();
    const response = await send('input/stream', { messages: play(after(never)) });
    await errand.jobs.cancel(jobOf(response));
    expect(await response.text()).toContain('{"type":"error","message":"The job was cancelled."}');
    never.open();
  });

  test('a repeated Idempotency-Key makes no second job or session', async () => {
    const once = { 'idempotency-key': 'once' };
    const { prompt, requests } = stack.model.play(DONE);
    for (const [route, body] of [
      ['session/new', {}],
      ['input', { messages: prompt }],
    ]) {
      const first = await api(route, body, SECRET, once);
      expect(await api(route, body, SECRET, once)).toEqual(first);
    }
    expect(requests).toHaveLength(1);
  });

  test('the current session is summarised, cleared and deleted', async () => {
    const { session_id } = await api('session/new');
    expect(await api('session/memory')).toEqual({ status: 'done', memory_created_at: '-1' });
    await api('input', { messages: 'Hi.' });
    const summarised = await api('session/memory');
    expect((await errand.sessions.memory(session_id)).summary.decisions).toEqual(['Noted.']);
    expect(await api('session/memory')).toEqual(summarised);
    expect(await api('session/clear')).toEqual({ status: 'cleared' });
    expect(await api('session/msg', { session_id })).toEqual({ messages: [], memory: false });
    expect(await api('session/delete', { session_id })).toEqual({ status: 'deleted' });
    expect((await api('session')).session_list).not.toContain(session_id);
    expect(await api('input', { messages: 'Hi.', session_id })).toBe('400 session not found');
  });

  test("a key sees none of another's things, and requests that race share its first session", async () => {
    const theirs = { session_id: '1776414520' };
    await api('session/msg', theirs);
    expect(await api('session/msg', theirs, BOB)).toMatch(/^404/);
    expect(await api('input', { ...theirs, messages: 'Hi.' }, BOB)).toMatch(/^400/);
    await api('session/delete', theirs, BOB);
    await api('session/clear', {}, BOB);
    expect(await api('fs/list?key=admin', {}, BOB)).toEqual({ cwd: '/', entries: [] });
    expect(await api('fs/used', {}, BOB)).toEqual({ files: [] });
    expect(await api('data', {}, BOB)).toEqual({ usages: {} });
    expect((await api('session/msg', theirs)).messages).not.toEqual([]);
    expect(await api('session', {}, 'wrong')).toMatch(/^401/);

    await Promise.all([1, 2, 3].map(() => api('input', { messages: 'Hi.' }, BOB)));
    const { session_list: own } = await api('session', {}, BOB);
    expect(own).toHaveLength(1);
    expect((await api('session/msg', { session_id: own[0] }, BOB)).messages).toHaveLength(6);
  });

  test('a provider is chosen for one key, and its prompts go to no other', async () => {
    expect(await api('provider', { provider_id: 'odd' }, BOB)).toMatch(/^404/);
    await api('provider', { provider_id: 'my-cloud' }, BOB);
    expect(await api('providers', {}, BOB)).toEqual({
      providers: ['default', 'my-cloud'].map((id) => ({ id, name: id, type: 'openai' })),
      current_provider: 'my-cloud',
    });
    expect(await api('providers')).toMatchObject({
      providers: [{ server_address: new URL(other.url).origin, has_key: false }, { id: 'default' }],
      current_provider: 'default',
    });
    expect((await api('models', {}, BOB)).data).toMatchObject([{ id: 'my-cloud/gemma' }]);
    const { prompt, requests } = other.play({ text: 'From the cloud.' });
    expect((await api('input', { messages: prompt, model: 'gemma' }, BOB)).content).toBe(
      'From the cloud.',
    );
    expect(requests[0].model).toBe('gemma');
    expect(await api('input', { messages: prompt, model: 'qwen' }, BOB)).toMatch(
      /^400 .*no model qwen/,
    );
  });

  test("channels lists the key's own as they run, and a chat can go on from a channel's past", async () => {
    const telegram = await startTelegram();
    const bot = telegram.addBot();
    const config = readFileSync(join(stack.folder, 'errand.yaml'), 'utf8');
    const channels = [
      `  tg: { type: telegram, key: admin, allow: [4711], token: '${bot.token}', api_url: ${telegram.url} }`,
      `  wx: { type: wechat, key: bob, allow: [owner], api_url: ${other.url}/secret }`,
    ];
    writeFiles(stack.folder, {
      'errand.yaml': config.replace('channels:', ['channels:', ...channels].join('\n')),
    });
    bot.write(4711, 'Hi.');
    await until(() => bot.sent.length > 0);
    await errand.sessions.delete('tg-4711');
    await errand.sessions.create({ name: 'tg-4711', from_session: '1776414520' });
    const { prompt, requests } = stack.model.play(DONE);
    bot.write(4711, prompt);
    await until(() => requests.length > 0);
    expect(JSON.stringify(requests[0].messages)).toContain('A fine cat.');

    const shown = { config: { model: 'default' } };
    expect(await api('channels')).toEqual([
      { name: 'tg', type: 'telegram', status: 'active', ...shown },
    ]);
    expect(await api('channels', {}, BOB)).toEqual([
      { name: 'wx', type: 'wechat', status: 'stopped', ...shown },
    ]);
    for (const session_id of ['tg', 'tg-4711'])
      expect(await api('session/delete', { session_id })).toMatch(/^403/);
    for (const session_id of ['tgx', 'wx'])
      expect(await api('session/delete', { session_id })).toEqual({ status: 'deleted' });
  });

  test('a history past a limit in bytes loses its oldest messages, and says so', async () => {
    // Each takes 328 bytes as JSON.
    const history = ['一', '二', '三'].map((sign) => ({ role: 'user', content: sign.repeat(100) }));
    await writeMemory('long', { 'conversation.json': history });
    expect(await openSession(hostOn('long'), 984)).toEqual({ messages: history, memory: false });
    expect(await openSession(hostOn('long'), 983)).toEqual({
      messages: history.slice(1),
      truncated: true,
      memory: false,
    });
  });

  test('a folder is listed up to a limit, and says if it has more', async () => {
    for (const name of ['a', 'b', 'c']) await errand.files.write('full', name, '');
    expect(await listFolder(hostOn('full'), 3)).not.toHaveProperty('truncated');
    expect(await listFolder(hostOn('full'), 2)).toMatchObject({
      entries: [{ name: 'a' }, { name: 'b' }],
      truncated: true,
    });
  });

  describe('with an older summary', () => {
    const withSummary = (session, covers) =>
      writeMemory(session, {
        'conversation.json': [{ role: 'user', content: `This talk is ${session}.` }],
        'summary.json': { decisions: ['Old.'], created_at: '2020-01-01T00:00:00Z', covers },
      });

    test('the wait for a summary ends, and the older one does not pass for the new one', async () => {
      stack.model.playForSummary('This talk is silent.', HANG);
      await withSummary('silent', 0);
      await expect(summarise(hostOn('silent'), 0.3)).rejects.toMatchObject({
        status: 503,
        message: expect.stringContaining('No summary came within 0.3 seconds'),
      });
    });

    test('the wait ends as soon as the update has failed', async () => {
      stack.model.playForSummary('This talk is failing.', () => ({ text: 'I would rather not.' }));
      await withSummary('failing', 0);
      await expect(summarise(hostOn('failing'))).rejects.toMatchObject({
        status: 503,
        message: expect.stringContaining('No summary was made'),
      });
    });

    test('there is no wait if it covers every message', async () => {
      await withSummary('covered', 1);
      expect(await summarise(hostOn('covered'), 0)).toEqual({
        status: 'done',
        memory_created_at: '1577836800',
      });
    });
  });

  test.each([
    ['settings', { updata: true }, /^501 .*errand\.yaml/],
    ['providers/add', {}, /^501 .*errand\.yaml/],
    ['provider/key', {}, /^501 .*errand secret set/],
    ['channel/token/Telegram', undefined, /^501 .*errand secret set/],
    ['tools/toggle', {}, /^501 .*tools\.json/],
    ['todos', undefined, /^501 .*sys\/todos\.json/],
    ['session/other', {}, /^404/],
    ['input', { messages: [{ role: 'user' }] }, /^400 messages: must be one text/],
    ['input/stream', { messages: ' ' }, /^400 messages: must not be blank/],
    ['input', { messages: 'Hi.', images: ['cat.png'] }, /^400 images.*data URL/],
  ])('%s with %j is refused, with advice', async (route, body, refusal) => {
    expect(await api(route, body)).toMatch(refusal);
  });
});
