// errand run, jobs, watch and cancel, against a running service.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '#client';
import { cleanUp, scratchFolder } from './support/basics.js';
import { collect } from './support/client.js';
import { folderWith } from './support/folder.js';
import { startGitServer } from './support/git-server.js';
import { openTerminal } from './support/desk.js';
import { call, DONE, HANG, sh } from './support/model.js';
import { errand } from './support/process.js';
import { SECRET, Stack } from './support/stack.js';

let stack;
let api;
let client;
let access;
let repository;

beforeAll(async () => {
  stack = await Stack.open();
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), 'tools: [sh, delegate]');
  repository = await startGitServer({ 'a.txt': 'a' });
  ({ client: api } = await stack.serve({ ERRAND_ALLOW_HOSTS: repository.host }));
  client = new Client({ url: api.url, key: SECRET });
  access = { ERRAND_URL: api.url, ERRAND_API_KEY: SECRET };
});
afterAll(cleanUp);

const play = (...turns) => stack.model.play(...turns).prompt;
const run = (args, { cwd = stack.folder, env = {}, input = '' } = {}) =>
  errand(args, cwd, { ...access, ...env }, input).outcome();
const jsonLines = ({ stdout }) =>
  stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

const NASTY = 'a\u001B]0;title\u0007\u009B2J\u202Eb';
const CONTROL = /[^\P{Cc}\n]|\u202E/u;

test('run --escalate says which model takes over', async () => {
  const prompt = play(DONE, DONE, DONE, sh('touch fixed'), DONE);
  const result = await run(['run', '--check', 'test -e fixed', '--escalate', 'dear', prompt]);
  expect(result).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(result.stderr).toMatch(/check 3 failed.*the model dear takes over.*check 4 passed/s);
});

test('run sends a piped prompt with files, and pipes the answer alone', async () => {
  const cwd = folderWith({ 'in/n.bin': Buffer.from([255, 0]) });
  const outside = join(scratchFolder(), 'far.txt');
  writeFileSync(outside, 'far');
  const input = `\uFEFF${play(sh('cat far.txt in/n.bin > out'), { text: 'Joined.' })}\n`;
  const args = ['--session', 'cli', '--file', './in/n.bin', '--file', outside, '--ask', '*'];
  const check = String.raw`printf '1%%\r100%%\r\n\033[2Jlast'; test -s out`;
  const result = await run(['run', ...args, '--yes', '--check', check, '--diff', 'p'], {
    cwd,
    input,
  });
  expect(result).toMatchObject({ code: 0, stdout: 'Joined.\n' });
  expect(result.stderr).toMatch(/→ sh.*\n {2}100%\n {2}last\ncheck 1 passed/s);
  const [{ id, last_check }] = await collect(client.jobs.list({ session: 'cli' }));
  expect(last_check.passed).toBe(true);
  expect(readFileSync(join(cwd, 'p'), 'utf8')).toMatch(/^diff --git a\/out b\/out/);
  await expect(client.jobs.diff(id, { since: 'never' })).rejects.toMatchObject({
    param: 'since',
  });
  expect([...(await client.files.read('cli', 'out'))]).toEqual([102, 97, 114, 255, 0]);
});

test('run takes a request file, limits and metadata, and prints the result of a schema', async () => {
  const prompt = play(call('submit_result', { result: { sum: 3 } }));
  const cwd = folderWith({
    'job.yaml': `prompt: ${prompt}\nsession: sum`,
    's.json': '{"type":"object"}',
  });
  const args = '--request job.yaml --schema s.json --limit steps=2 --metadata query=a=b';
  expect(await run(['run', ...args.split(' ')], { cwd })).toMatchObject({
    code: 0,
    stdout: '{"sum":3}\n',
  });
  const [{ id, metadata }] = await collect(client.jobs.list({ session: 'sum' }));
  expect([metadata, (await client.jobs.request(id)).limits.steps]).toEqual([{ query: 'a=b' }, 2]);
});

test('run refuses an approval with no terminal, and fails with its job', async () => {
  const prompt = play(sh('touch f'), () => Promise.reject(new Error('Down.')));
  const result = await run(['run', '--json', '--ask', 'sh', prompt]);
  const [job, ...rest] = jsonLines(result);
  expect([result.code, job.error.code, rest]).toEqual([1, 'model_error', []]);
  expect(result.stderr).toContain('sh was refused');
  expect(await collect(client.files.list(job.session))).toEqual([]);
});

test('run names a job that fails before its model starts, and says if nothing was pushed', async () => {
  const args = ['run', '--repo', repository.url, '--push', 'fix'];
  const [failed, idle] = await Promise.all([
    run([...args, '--ref', 'gone', 'Hi.']),
    run([...args, play(DONE)]),
  ]);
  expect(failed.stderr).toMatch(/remote ref gone\nTo try again: errand retry job_\w+\n$/);
  expect(idle).toMatchObject({ code: 0, stderr: expect.stringContaining('Nothing was pushed') });
});

test('run asks on a terminal, where Ctrl-C cancels the job', async () => {
  const prompt = play(sh('touch 1', 'touch 2'), sh('touch 3'));
  const args = ['run', '--session', 'tty', '--ask', 'sh', prompt];
  const terminal = openTerminal(args, stack.folder, access);
  for (const [index, keys] of ['Y\r', '\r', '\u0003'].entries()) {
    expect(await terminal.sees('Allow?')).toContain(`cmd: touch ${index + 1}`);
    terminal.type(keys);
  }
  await terminal.sees('Job cancelled');
  expect(await terminal.exited).toBe(1);
  expect(await collect(client.files.list('tty'))).toMatchObject([{ path: '1' }]);
});

test('errand --url holds a conversation in a session, until /new', async () => {
  const [first, second, third] = [sh('echo hi > a'), DONE, DONE].map((turn) =>
    stack.model.play(turn, DONE),
  );
  const terminal = openTerminal(['--url', api.url], stack.folder, access);
  for (const line of [first.prompt, second.prompt, '/new', third.prompt, '/exit']) {
    await terminal.sees('\u001B[1m> ');
    terminal.type(`${line}\r`);
  }
  expect(await terminal.exited).toBe(0);
  expect(terminal.screen()).toContain(`Service: ${api.url}`);
  expect(JSON.stringify(second.requests)).toContain(first.prompt);
  expect(JSON.stringify(third.requests)).not.toContain(first.prompt);
  const sessions = [...terminal.screen().matchAll(/--session (\S+)/g)].map(([, name]) => name);
  expect(new Set(sessions).size).toBe(2);
  expect(await api.file(sessions[0], 'a')).toBe('hi\n');
});

test("run asks about a child's call too", async () => {
  const child = play(sh('echo from the child'), DONE);
  const prompt = play(call('delegate', { prompt: child }), DONE);
  const args = ['run', '--agent', 'lead', '--ask', 'sh', prompt];
  const terminal = openTerminal(args, stack.folder, access);
  expect(await terminal.sees('Allow?')).toMatch(/which this one started.*echo from the child/s);
  terminal.type('y\r');
  expect(await terminal.exited).toBe(0);
});

test('watch leaves an approval open if it has no terminal, or is left with Ctrl-C', async () => {
  const prompt = play(sh('true'), DONE);
  const { id } = await client.jobs.create({ prompt, approvals: { sh: 'ask' } });
  const piped = errand(['watch', id], stack.folder, access);
  await piped.prints(/sh needs an answer/);
  const left = openTerminal(['watch', id], stack.folder, access);
  await left.sees('Allow?');
  left.type('\u0003');
  await left.exited;
  expect(await client.jobs.get(id)).toMatchObject({ status: 'waiting', actions: [{ name: 'sh' }] });

  const answering = openTerminal(['watch', id], stack.folder, access);
  await answering.sees('Allow?');
  answering.type('y\r');
  expect([await answering.exited, await piped.exited]).toEqual([0, 0]);
});

test('a detached job is watched and cancelled', async () => {
  const id = (await run(['run', '--detach', play(HANG)])).stdout.trim();
  const watcher = errand(['watch', id], stack.folder, access);
  await watcher.prints(/Thinking/);
  const [cancelled] = jsonLines(await run(['cancel', id, '--json']));
  expect(await watcher.outcome()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching('cancelled'),
  });
  expect(cancelled.id).toBe(id);
});

test('no text drives the terminal, and JSON loses none', async () => {
  const prompt = `${NASTY}\n${play({ text: NASTY })}`;
  const job = await client.jobs.run({ prompt, session: 'nasty' });
  const [table, listed, shown, events] = await Promise.all([
    run(['jobs', '--session', 'nasty']),
    run(['jobs', '--json', '--limit', '1', '--status', 'completed']),
    run(['watch', job.id]),
    run(['watch', job.id, '--json']),
  ]);
  for (const result of [table, listed, shown, events])
    expect(result).toEqual({ code: 0, stdout: expect.not.stringMatching(CONTROL), stderr: '' });
  expect(table.stdout).toMatch(new RegExp(`^ID +STATUS.*\n${job.id} +completed .* nasty +a.*\n$`));
  expect(jsonLines(listed)).toEqual([job]);
  expect(jsonLines(events)).toEqual(await api.events(job.id));
});

test.each([
  [['cancel', 'job_0'], {}, 1, /no such job/i],
  [['jobs'], { ERRAND_API_KEY: 'wrong' }, 2, /key/],
  [['jobs'], { ERRAND_API_KEY: ' ' }, 2, /Set ERRAND_API_KEY/],
  [['run', 'two', 'words'], {}, 2, /too many arguments/],
  [['run', '--limit', 'usd=$5', 'Hi.'], {}, 2, /must be a plain number/],
  [['run', '--file', 'missing', 'Hi.'], {}, 2, /Cannot read missing/],
  [['run', '--repo', 'ftp://host/repo', 'Hi.'], {}, 2, /repo.url: must be an http/],
])('%j with %j exits with %d', async (args, env, code, message) => {
  const stderr = expect.stringMatching(message);
  expect(await run(args, { env })).toEqual({ code, stdout: '', stderr });
});

test('schedule makes, changes, shows, pauses and deletes a schedule', async () => {
  const schedule = (...args) =>
    run(['schedule', ...args], { env: { TOKEN: 'hidden-value', OLD: 'old' } });
  const when = ['--cron', '0 9 1 1 *', '--timezone', 'Asia/Tokyo'];
  const job = ['--check', 'true', '--protect', 'test/**', '--env', 'OLD', NASTY];
  expect((await schedule('create', 'yearly', ...when, ...job)).stdout).toMatch(
    /^yearly ticks next at \d+-01-01 09:00:00 \(Asia\/Tokyo\)\.\n$/,
  );
  const updated = await schedule(
    'update',
    'yearly',
    '--check',
    'false',
    '--env',
    'TOKEN',
    '--json',
  );
  expect(updated.stderr).toBe('yearly no longer has these secrets: env.OLD.\n');
  const [changed] = jsonLines(updated);
  expect(changed.job).toEqual({ prompt: NASTY, check: { command: 'false', protect: ['test/**'] } });

  expect((await schedule('pause', 'yearly')).stdout).toBe('yearly is paused.\n');
  const [shown, listed] = await Promise.all([schedule('show', 'yearly'), schedule('list')]);
  expect(shown.stdout).toMatch(/secrets +env\.TOKEN/);
  expect(shown.stdout).not.toMatch(CONTROL);
  expect(listed.stdout).toMatch(/yearly +admin +0 9 1 1 \* +Asia\/Tokyo +paused +none/);
  const extra = await client.jobs.get((await schedule('run', 'yearly')).stdout.trim());
  expect(extra.prompt).toBe((await client.schedules.get('yearly')).job.prompt);
  expect((await schedule('delete', 'yearly')).code).toBe(0);
  expect(await collect(client.schedules.list())).toEqual([]);
});
