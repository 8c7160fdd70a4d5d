import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import {
  cleanUp,
  gate,
  processesWith,
  scratchFolder,
  uniqueSleep,
  until,
} from './support/basics.js';
import { ChatClient, ChatStream } from './support/chat.js';
import { after, call, DONE, sh, startTestModel } from './support/model.js';
import { errand } from './support/process.js';

const KEYED = 'second --host 127.0.0.1 --api-key k --yes --no-distill --task all'.split(' ');

let model;

beforeAll(async () => {
  model = await startTestModel();
});
afterAll(cleanUp);

/** A new directory, and the means to start `errand --api` in it. */
function openDirectory() {
  const folder = realpathSync(scratchFolder());
  const home = scratchFolder();
  const start = (...args) =>
    errand(['--api', ...args], folder, { HOME: home, CSAGENT_ENDPOINT: model.url });
  async function serve(args = [], headers = {}) {
    const process = start('--port', '0', ...args);
    const url = await process.prints(/^--- CSAgent API \(SSE\) listening on (http:\S+) ---\n/);
    return { process, url, chat: new ChatClient(url, headers) };
  }
  return {
    folder,
    home,
    start,
    serve,
    /** Starts two instances: one with no key, and one with a key and `--yes`. */
    serveTwo: () => Promise.all([serve(), serve(KEYED, { 'X-API-Key': 'k' })]),
    read: (path) => readFileSync(join(folder, path), 'utf8'),
  };
}

/** Sends a request, and leaves at the first event of a type. */
async function leaveAt(type, chat, prompt) {
  const leave = new AbortController();
  const stream = new ChatStream(await chat.fetch('chat', { signal: leave.signal }, { prompt }));
  await stream.sees(type);
  leave.abort();
  await expect(stream.closed).rejects.toThrow('aborted');
}

const write = (path) => call('write_file', { path, content: 'hi' });

test('confirms a write to the current directory, and has saved its memory when it closes', async () => {
  const { folder, read, serveTwo } = openDirectory();
  const [open, keyed] = await serveTwo();
  expect(open.url).toMatch(/^http:\/\/localhost:\d+$/);
  const stream = await open.chat.start(model.play(write('a'), write('b'), DONE).prompt);
  await stream.sees('confirm');
  expect(await keyed.chat.confirm('true')).toBe('409 no pending confirmation');
  expect(await open.chat.confirm('true')).toBe('200 ok');
  await stream.sees('confirm', 2);
  expect(await open.chat.confirm('false')).toBe('200 ok');
  expect((await stream.closed).types).toBe(
    'step call confirm result step call confirm result step thought model done',
  );
  expect(stream.data('result')).toEqual([
    { r: `OK: wrote 2 bytes to '${folder}/a'`, e: false },
    { r: 'Tool call declined by user.', e: false },
  ]);
  expect([read('a'), existsSync(join(folder, 'b'))]).toEqual(['hi', false]);
  expect(read('agent_memory/summary.json')).toContain('Noted.');
  expect(await open.chat.confirm('true')).toBe('409 no pending confirmation');
});

test('--yes asks nothing and keeps the filter, and --task is the default task', async () => {
  const { folder, read, serve } = openDirectory();
  const keyed = await serve(KEYED, { 'X-API-Key': 'k' });
  const { prompt } = model.play(
    call('write_file', { path: 'c', content: '' }),
    sh('chmod +x c'),
    DONE,
  );
  const stream = await keyed.chat.run(prompt);
  expect(stream.types).toBe('step call result step call result step thought model done');
  expect(stream.data('result')[1]).toEqual({
    r: "Error: sh - Command 'chmod +x c' contains potentially dangerous operations and is not allowed.",
    e: true,
  });
  const [task] = readdirSync(join(folder, '.csagent/tasks'));
  expect(task).toMatch(/^all-/);
  expect(read(`.csagent/tasks/${task}/task.json`)).toContain('"status": "complete"');
  expect(read('second/conversation.json')).toContain(prompt);
  expect(existsSync(join(folder, 'agent_memory'))).toBe(false);
  expect(existsSync(join(folder, 'second/summary.json'))).toBe(false);
});

test('requests queue behind one whose client has left, while another instance runs', async () => {
  const [open, keyed] = await openDirectory().serveTwo();
  const release = gate();
  await leaveAt('step', open.chat, model.play(after(release, { text: 'First.' })).prompt);

  const second = model.play(DONE);
  const queued = await open.chat.start(second.prompt);
  expect((await keyed.chat.run('Meanwhile.')).data('thought')).toEqual(['Done.']);
  expect(second.requests).toEqual([]);
  release.open();
  expect((await queued.closed).types).toBe('step thought model done');
  expect(second.requests[0].messages.at(-2).content).toBe('First.');
});

test('a new request refuses the confirmations of a client that has left, and no others', async () => {
  const { folder, serve } = openDirectory();
  const { chat } = await serve(['--no-distill']);
  await leaveAt('confirm', chat, model.play(write('left'), write('later'), DONE).prompt);
  const present = await chat.start(model.play(write('present'), DONE).prompt);
  const last = await chat.start(model.play(DONE).prompt);
  await present.sees('confirm');
  expect(await chat.confirm('true')).toBe('200 ok');
  expect((await last.closed).types).toBe('step thought model done');
  expect(['left', 'later', 'present'].filter((name) => existsSync(join(folder, name)))).toEqual([
    'present',
  ]);
});

test('a client that has left can still confirm, and its task is kept to the end', async () => {
  const { folder, read, serve } = openDirectory();
  const { chat } = await serve(['--task', 't']);
  await leaveAt('confirm', chat, model.play(write('a'), DONE).prompt);
  expect(await chat.confirm('true')).toBe('200 ok');
  const [task] = readdirSync(join(folder, '.csagent/tasks'));
  await until(() => read(`.csagent/tasks/${task}/task.json`).includes('"status": "complete"'));
  expect(read('a')).toBe('hi');
});

test('starts nothing for a web page, or without its key', async () => {
  const [open, keyed] = await openDirectory().serveTwo();
  const { prompt, requests } = model.play(DONE);
  const page = { headers: { 'Sec-Fetch-Site': 'cross-site' } };
  expect(await open.chat.send('chat', page, { prompt })).toMatch(/^403 /);
  const rebound = await new Promise((resolve) =>
    get(`${open.url}/api/chat?prompt=Hi`, { headers: { Host: 'rebound.example' } }, resolve),
  );
  expect(rebound.resume().statusCode).toBe(403);
  for (const route of ['chat', 'confirm', 'nothing']) {
    expect(await new ChatClient(keyed.url).send(route, {}, { prompt })).toBe('401 Unauthorized');
  }
  expect(await open.chat.send('nothing')).toBe('404 Not Found');
  expect(await open.chat.send('confirm')).toBe('405 Method Not Allowed');
  expect(requests).toEqual([]);
});

test('refuses to start on the network without a key, or on a port that is taken', async () => {
  const { start, serve } = openDirectory();
  const open = await serve();
  const exposed = start('--host', '192.0.2.1');
  const clashing = start('--port', new URL(open.url).port);
  expect(await Promise.all([exposed.exited, clashing.exited])).toEqual([2, 1]);
  expect(exposed.stderr).toContain(
    'Error: --host 192.0.2.1 makes the agent reachable from the network',
  );
  expect(clashing.stderr).toMatch(/EADDRINUSE.*Choose another --port/);
});

test('at SIGTERM, tells each client, keeps what happened and leaves nothing behind', async () => {
  const { folder, home, read, serveTwo } = openDirectory();
  const [open, keyed] = await serveTwo();
  const sleep = uniqueSleep();
  const { prompt } = model.play(sh(sleep));
  const running = await keyed.chat.start(prompt);
  const queued = await keyed.chat.start('Never.');
  const asking = await open.chat.start(model.play(write('a')).prompt);
  await Promise.all([asking.sees('confirm'), until(() => processesWith(sleep).length)]);

  expect(await Promise.all([open, keyed].map(({ process }) => process.kill('SIGTERM')))).toEqual([
    0, 0,
  ]);
  expect((await running.closed).types).toBe('step call result error');
  expect((await asking.closed).types).toBe('step call confirm result error');
  expect((await queued.closed).data('error')).toEqual([
    'The server closed before this request ran.',
  ]);
  expect(read('second/conversation.json')).toContain(prompt);
  expect(read('agent_memory/conversation.json')).not.toContain(prompt);
  const [task] = readdirSync(join(folder, '.csagent/tasks'));
  expect(read(`.csagent/tasks/${task}/task.json`)).toContain('"status": "incomplete"');
  expect(processesWith(sleep)).toEqual([]);
  expect(readdirSync(folder)).toEqual(['.csagent', 'agent_memory', 'second']);
  const kept = readdirSync(home, { recursive: true, withFileTypes: true });
  expect(kept.filter((entry) => !entry.isDirectory())).toEqual([]);
  expect(open.process.stderr + keyed.process.stderr).toBe('');
});
