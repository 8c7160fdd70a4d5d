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

const folder = realpathSync(scratchFolder());
const home = scratchFolder();
let model;
/** Two instances in one directory: one with no key, and one with a key and `--yes`. */
let open;
let keyed;

const start = (...args) =>
  errand(['--api', ...args], folder, { HOME: home, CSAGENT_ENDPOINT: model.url });
const read = (path) => readFileSync(join(folder, path), 'utf8');

async function serve(args, headers) {
  const process = start('--port', '0', ...args);
  const url = await process.prints(/^--- CSAgent API \(SSE\) listening on (http:\S+) ---\n/);
  return { process, url, chat: new ChatClient(url, headers) };
}

beforeAll(async () => {
  model = await startTestModel();
  [open, keyed] = await Promise.all([
    serve([]),
    serve(
      ['second', '--host', '127.0.0.1', '--api-key', 'k', '--yes', '--no-distill', '--task', 'all'],
      { 'X-API-Key': 'k' },
    ),
  ]);
});
afterAll(cleanUp);

test('confirms a write to the current directory, and has saved its memory when it closes', async () => {
  expect(open.url).toMatch(/^http:\/\/localhost:\d+$/);
  const write = (path) => call('write_file', { path, content: 'hi' });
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
  expect(read('agent_memory/conversation.json')).not.toContain(prompt);
  expect(existsSync(join(folder, 'second/summary.json'))).toBe(false);
});

test('requests queue behind one whose client has left, while another instance runs', async () => {
  const release = gate();
  const leave = new AbortController();
  const { prompt } = model.play(after(release, { text: 'First.' }));
  const left = new ChatStream(await open.chat.fetch('chat', { signal: leave.signal }, { prompt }));
  await left.sees('step');
  leave.abort();
  await expect(left.closed).rejects.toThrow('aborted');

  const second = model.play(DONE);
  const queued = await open.chat.start(second.prompt);
  expect((await keyed.chat.run('Meanwhile.')).data('thought')).toEqual(['Done.']);
  expect(second.requests).toEqual([]);
  release.open();
  expect((await queued.closed).types).toBe('step thought model done');
  expect(second.requests[0].messages.at(-2).content).toBe('First.');
});

test('starts nothing for a web page, or without its key', async () => {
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
  const exposed = start('--host', '192.0.2.1');
  const clashing = start('--port', new URL(open.url).port);
  expect(await Promise.all([exposed.exited, clashing.exited])).toEqual([2, 1]);
  expect(exposed.stderr).toContain(
    'Error: --host 192.0.2.1 makes the agent reachable from the network',
  );
  expect(clashing.stderr).toMatch(/EADDRINUSE.*Choose another --port/);
});

test('at SIGTERM, tells each client, keeps what happened and leaves nothing behind', async () => {
  const sleep = uniqueSleep();
  const { prompt } = model.play(sh(sleep));
  const running = await keyed.chat.start(prompt);
  const queued = await keyed.chat.start('Never.');
  const asking = await open.chat.start(model.play(call('delete_file', { path: 'a' })).prompt);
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
  expect(processesWith(sleep)).toEqual([]);
  expect(readdirSync(folder)).toEqual(['.csagent', 'a', 'agent_memory', 'c', 'second']);
  const kept = readdirSync(home, { recursive: true, withFileTypes: true });
  expect(kept.filter((entry) => !entry.isDirectory())).toEqual([]);
  expect(open.process.stderr + keyed.process.stderr).toBe('');
});
