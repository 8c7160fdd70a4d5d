import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, gate, scratchFolder, until } from './support/basics.js';
import { Client, ofType } from './support/client.js';
import { startGitServer } from './support/git-server.js';
import { after, call, DONE, HANG, sh, startTestModel } from './support/model.js';
import { runSync } from './support/process.js';
import { redisClient, startRedis } from './support/redis.js';
import { mountSmallDisk } from './support/small-disk.js';
import { Stack } from './support/stack.js';

const MB = 1024 * 1024;
const SIZE_MB = 128;
const FLOOR_MB = 16;
const INODES = 4000;
const TAKE_INODES = `seq ${INODES} | xargs touch`;
const FILL = 'cat /dev/zero > big';
const FILL_AT_ONCE = 'fallocate -l $(($(stat -f -c "%a * %S" .))) big';
const WAIT_FOR_GO = 'touch waiting; until [ -e go ]; do sleep 0.05; done';

let model;

afterAll(cleanUp);

/** A full disk can take Redis down for a moment, so this asks until there is an answer. */
function ended(client, { id }) {
  return until(async () => {
    const { body } = await client.get(`/v1/jobs/${id}?wait=5&until=ended`);
    return body.ended_at && body;
  });
}

async function calls(client, job) {
  await ended(client, job);
  return ofType(await client.events(job.id), 'tool.ended').map(({ data }) => data);
}

async function run(client, request, ...turns) {
  const { prompt } = model.play(...turns, DONE);
  return ended(client, await client.submit({ ...request, prompt }));
}

function upload(client, session, path, megabytes) {
  const bytes = 'x'.repeat(megabytes * MB);
  return client.send('PUT', `/v1/sessions/${session}/files/${path}`, bytes);
}

let disk;
let cwd;
let service;
let hog;
let neighbour;

async function serve(env) {
  service = disk.start(['serve'], cwd, {
    HOME: cwd,
    ERRAND_PORT: '0',
    ERRAND_DATA: join(disk.folder, 'data'),
    ERRAND_API_KEYS: 'hog:secret-of-hog,admin:secret-of-admin',
    ERRAND_MODEL_URL: model.url,
    ERRAND_MIN_FREE_MB: String(FLOOR_MB),
    ...env,
  });
  hog = new Client(await service.prints(/listening on (http:[^,]+),/), 'secret-of-hog');
  neighbour = hog.as('secret-of-admin');
}

function inWorkspace(key, session, path) {
  const parent = join(disk.outside, 'data/sessions', key);
  const found = existsSync(parent) && readdirSync(parent).find((name) => name.startsWith(session));
  return join(parent, found || 'missing', 'workspace', path);
}

/** Takes disk as another program on the machine would, and gives the function that frees it. */
function leaveOnly(freeMb) {
  const file = join(disk.outside, 'foreign');
  runSync(['fallocate', '-l', String((disk.freeMb() - freeMb) * MB), file]);
  return () => rmSync(file);
}

async function isLow() {
  return (await neighbour.get('/metrics')).text.includes('{condition="disk_low"} 1');
}

/** Starts a command that has written something, and gives the function that lets it end. */
async function startBystander() {
  const { prompt } = model.play(sh(`head -c 2M /dev/zero > mine; ${WAIT_FOR_GO}`), DONE);
  const job = await neighbour.submit({ prompt, session: 'bystander' });
  await until(() => existsSync(inWorkspace('admin', 'bystander', 'waiting')));
  return async () => {
    writeFileSync(inWorkspace('admin', 'bystander', 'go'), '');
    const [{ status }] = await calls(neighbour, job);
    return { status, kept: statSync(inWorkspace('admin', 'bystander', 'mine')).size / MB };
  };
}

/** Has a command fill the disk while errand is frozen, so that no look comes in between. */
async function fillUnseen(session) {
  await until(() => existsSync(inWorkspace('hog', session, 'waiting')));
  service.signal('SIGSTOP');
  writeFileSync(inWorkspace('hog', session, 'go'), '');
  await until(() => disk.freeMb() === 0);
}

async function openSmallDisk(env) {
  await cleanUp();
  model = await startTestModel();
  disk = await mountSmallDisk(SIZE_MB, INODES);
  cwd = scratchFolder();
  await serve(await env?.());
}

describe("on a small disk that errand's own Redis shares", () => {
  beforeAll(() => openSmallDisk());

  afterEach(async () => {
    rmSync(join(disk.outside, 'foreign'), { force: true });
    for (const client of [hog, neighbour]) {
      const list = async () => (await client.get('/v1/sessions')).body.data;
      for (const { name } of await until(list)) await client.send('DELETE', `/v1/sessions/${name}`);
    }
    await until(() => disk.freeMb() > SIZE_MB - 8);
  });

  test.each([
    ['by writing', FILL],
    ['in one call', FILL_AT_ONCE],
    ['in a closed folder', `mkdir a; cd a; ${FILL_AT_ONCE}; chmod 0 .; sleep 60`],
    ['with a file that has no name', 'exec > big; rm big; cat /dev/zero; sleep 60'],
    ['with empty files', `mkdir a; (cd a; ${TAKE_INODES}); sleep 60`],
    ['with a file that was there', 'cat /dev/zero >> old; sleep 60'],
  ])('a set-up that fills it %s is stopped, and nobody else is', async (_, command) => {
    await upload(hog, 'filler', 'old', 2);
    const endBystander = await startBystander();
    const { error } = await run(hog, { session: 'filler', setup: { command } });
    expect(error.code).toBe('setup_failed');
    expect(error.message).toMatch(/stopped, because the server is low on disk.*ERRAND_MIN_FREE_MB/);
    expect(await endBystander()).toEqual({ status: 'ok', kept: 2 });
    expect((await hog.file('filler', 'old')).slice(0, 2 * MB)).toBe('x'.repeat(2 * MB));
    expect((await run(neighbour, {}, sh('echo a > a'))).status).toBe('completed');
  });

  test('only the files of the stopped command are taken back, and the model is told', async () => {
    const fill = `${WAIT_FOR_GO}; ${FILL_AT_ONCE}`;
    const commands = sh('head -c 3M /dev/zero > earlier', fill, 'rm big', 'du -m earlier uploaded');
    const job = await hog.submit({ prompt: model.play(commands, DONE).prompt, session: 'filler' });
    await until(() => existsSync(inWorkspace('hog', 'filler', 'waiting')));
    await upload(hog, 'filler', 'uploaded', 2);
    await fillUnseen('filler');
    service.signal('SIGCONT');
    const [, filled, removed, counted] = await calls(hog, job);
    expect(filled.details.fault).toBe('no_space');
    expect(filled.output).toMatch('taken back: "big" emptied.');
    expect([removed.status, counted.output]).toEqual(['ok', '3\tearlier\n2\tuploaded\n']);
    expect((await neighbour.get('/metrics')).text).toMatch(/stops_total{resource="disk"} [1-9]/);
  });

  test('a file that the stopped command edited outlasts the small files beside it', async () => {
    await hog.send('PUT', '/v1/sessions/filler/files/notes', 'old');
    const command = `sed -i s/old/new/ notes; sleep 0.05; ${TAKE_INODES}; sleep 60`;
    const { error } = await run(hog, { session: 'filler', setup: { command } });
    expect(error.message).toMatch(/taken back: \d+ files and folders/);
    expect(await hog.file('filler', 'notes')).toBe('new');
    expect((await run(neighbour, {}, sh('echo a > a'))).status).toBe('completed');
  });

  test.each([
    ['one file', FILL],
    ['small files', `mkdir a; (cd a; ${TAKE_INODES}); sleep 60`],
  ])('what a command had finished outlasts its later flood of %s', async (_, flood) => {
    await upload(hog, 'filler', 'table', 2);
    const commit = 'git init -q; git -c user.name=a -c user.email=a@b commit -qm a --allow-empty';
    const commands = sh(
      `${commit}; cp table converted; rm table; sleep 0.05; ${flood}`,
      'git log --format=%s; wc -c < converted',
    );
    const [filled, looked] = await calls(hog, await run(hog, { session: 'filler' }, commands));
    expect([filled.details.fault, looked.output]).toEqual(['no_space', `a\n${2 * MB}\n`]);
  });

  test('a check that fills it fails, and says why', async () => {
    const job = await run(hog, { check: { command: FILL_AT_ONCE }, limits: { fix_attempts: 1 } });
    expect(job.error.code).toBe('check_failed');
    const [{ data }] = ofType(await hog.events(job.id), 'check.ended');
    expect(data.output).toMatch(/stopped, because .*ERRAND_MIN_FREE_MB/);
  });

  test('a live diff is refused while there is no room for it, and costs its job nothing', async () => {
    const { prompt } = model.play(sh('echo new > a'), DONE);
    const job = await hog.submit({ prompt, track_changes: true, approvals: { sh: 'ask' } });
    await until(async () => (await hog.job(job.id)).status === 'waiting');
    const free = leaveOnly(FLOOR_MB / 2);
    await until(isLow);
    expect(await hog.get(`/v1/jobs/${job.id}/diff?live=true`)).toMatchObject({
      status: 503,
      body: { error: { message: expect.stringContaining('low on disk space') } },
    });
    free();
    await hog.answer(await hog.job(job.id), 0, 'allow');
    expect((await ended(hog, job)).changes).toEqual([{ path: 'a', change: 'added' }]);
  });

  test('near the end, the key that holds much is refused and its neighbour is not', async () => {
    let accepted = 0;
    while ((await upload(hog, 'filler', `part-${accepted}`, 8)).status === 200) accepted++;
    // Three quarters of the 112 MB above the floor.
    expect(accepted).toBe(10);
    const refused = await upload(hog, 'filler', 'more', 8);
    expect(refused.body.error.message).toMatch(/this key has used its share/);
    expect((await upload(neighbour, 'small', 'a', 8)).status).toBe(200);
    expect((await hog.post('/v1/jobs', { prompt: 'More.' })).status).toBe(503);
    expect((await run(neighbour, {}, sh('echo a > a'))).status).toBe('completed');
    await hog.send('DELETE', '/v1/sessions/filler/files/part-0');
    expect((await run(hog, {})).status).toBe('completed');
  });

  test("the inputs of a key's queued jobs count towards its share", async () => {
    leaveOnly(FLOOR_MB + 16);
    const reply = gate();
    await hog.submit({ prompt: model.play(after(reply)).prompt, session: 'line' });
    const files = [{ path: 'a', content: 'x'.repeat(2 * MB) }];
    const submit = () => hog.post('/v1/jobs', { prompt: 'Next.', session: 'line', files });
    let answer = await submit();
    while (answer.status === 202) answer = await submit();
    expect(answer.body.error.message).toMatch(/this key has used its share/);
    expect((await run(neighbour, {})).status).toBe('completed');
    // An ended job keeps its request, so that it can be retried.
    for (const { id } of (await hog.get('/v1/jobs?status=queued')).body.data) {
      await hog.cancel(id);
      await ended(hog, { id });
      expect((await hog.send('DELETE', `/v1/jobs/${id}`)).status).toBe(204);
    }
    await until(async () => (await submit()).status === 202);
    await hog.cancel((await hog.get('/v1/jobs?status=queued')).body.data[0].id);
  });

  test('below the floor, new work is refused, freeing works and the state clears by itself', async () => {
    await upload(hog, 'tidy', 'a', 1);
    await upload(hog, 'tidy', 'b', 1);
    const reply = gate();
    const commands = sh('x=r; ${x}m a', 'head -c 1M /dev/zero > c');
    const write = call('write_file', { path: 'd', content: 'd' });
    const { prompt } = model.play(after(reply, commands), write, DONE);
    const job = await hog.submit({ prompt, session: 'tidy' });
    const endBystander = await startBystander();
    const free = leaveOnly(FLOOR_MB / 2);
    await until(isLow);
    reply.open();
    expect((await calls(hog, job)).map(({ output }) => output)).toEqual([
      '(no output)',
      expect.stringMatching(/was stopped, because the server is low on disk space/),
      expect.stringMatching(/was not run, because the server is low on disk space/),
    ]);
    expect((await hog.get('/v1/sessions/tidy/messages')).body.data).toHaveLength(7);
    for (const refused of [
      await hog.post('/v1/jobs', { prompt }),
      await upload(hog, 'x', 'a', 0),
    ]) {
      expect([refused.status, refused.body.error.code]).toEqual([503, 'unavailable']);
    }
    expect((await hog.get('/readyz')).status).toBe(200);
    expect((await hog.send('DELETE', '/v1/sessions/tidy/files/b')).status).toBe(204);
    expect((await hog.send('DELETE', '/v1/sessions/tidy')).status).toBe(200);
    expect(await endBystander()).toEqual({ status: 'ok', kept: 2 });
    free();
    await until(async () => !(await isLow()));
  });

  test('Redis lives on with no byte free, so a deletion works', async () => {
    await upload(hog, 'tidy', 'a', 1);
    const countDeaths = () => service.stderr.split('Redis has died').length;
    const before = countDeaths();
    leaveOnly(0);
    const redis = redisClient(join(disk.outside, 'data/redis/redis.sock'));
    await redis.set('more than a block', 'x'.repeat(MB / 4));
    redis.disconnect();
    expect((await hog.send('DELETE', '/v1/sessions/tidy')).status).toBe(200);
    expect(countDeaths()).toBe(before);
  });

  test('it comes back from a death between the filling and the taking back', async () => {
    const { prompt } = model.play(sh(`${WAIT_FOR_GO}; ${FILL_AT_ONCE}; sleep 60`), DONE);
    await hog.submit({ prompt, session: 'filler' });
    await fillUnseen('filler');
    await service.kill();
    await serve();
    expect(statSync(inWorkspace('hog', 'filler', 'big')).size).toBe(0);
    expect((await run(neighbour, {})).status).toBe('completed');
  });
});

describe('on a small disk that another program fills for a while', () => {
  const env = { ERRAND_DRAIN_SECONDS: '1' };
  beforeAll(() =>
    openSmallDisk(async () => Object.assign(env, { ERRAND_REDIS_URL: await startRedis() })),
  );

  test('a check runs again, and loses no attempt', async () => {
    const command = `${WAIT_FOR_GO}; echo a > needed || { touch refused; false; }`;
    const request = { session: 'patient', check: { command }, limits: { fix_attempts: 1 } };
    const job = await neighbour.submit({ prompt: 'Hi.', ...request });
    await until(() => existsSync(inWorkspace('admin', 'patient', 'waiting')));
    const free = leaveOnly(0);
    writeFileSync(inWorkspace('admin', 'patient', 'go'), '');
    await until(() => existsSync(inWorkspace('admin', 'patient', 'refused')));
    await until(isLow);
    free();
    const checks = ofType(await neighbour.events(job.id), 'check.ended');
    expect(checks.map(({ data }) => data)).toMatchObject([{ passed: true, attempt: 1 }]);
  });

  test('a job waits to store its patch and its memory, unless it is cancelled', async () => {
    const reply = gate();
    const { prompt, requests } = model.play(sh('echo a > a'), after(reply));
    const submit = () => neighbour.submit({ prompt, track_changes: true });
    const [patient, cancelled] = [await submit(), await submit()];
    await until(() => requests.length === 4);
    const free = leaveOnly(0);
    await neighbour.cancel(cancelled.id);
    reply.open();
    await neighbour.ended(cancelled.id);
    free();
    expect((await neighbour.ended(patient.id)).changes).toEqual([{ path: 'a', change: 'added' }]);
    const { body } = await neighbour.get(`/v1/sessions/${patient.session}/messages`);
    expect(body.data).toHaveLength(4);
  });

  test('a job that waits to store them still does after a restart', async () => {
    const reply = gate();
    const { prompt, requests } = model.play(sh('echo a > a'), after(reply));
    const job = await neighbour.submit({ prompt, track_changes: true });
    await until(() => requests.length === 2);
    const free = leaveOnly(0);
    reply.open();
    await neighbour.sees(job.id, 'text.delta');
    await service.kill('SIGTERM');
    free();
    await serve(env);
    expect((await neighbour.ended(job.id)).changes).toEqual([{ path: 'a', change: 'added' }]);
    expect((await neighbour.get(`/v1/sessions/${job.session}/messages`)).body.data).toHaveLength(4);
    expect(ofType(await neighbour.events(job.id), 'warning')).toEqual([]);
  });

  test('a job waits for an inode for its first folder, unless it is cancelled', async () => {
    const submit = (prompt, session) => neighbour.submit({ prompt, session });
    const ahead = model.play(HANG).prompt;
    const first = [await submit(ahead, 'one'), await submit(ahead, 'two')];
    const [patient, cancelled] = [await submit('Hi.', 'one'), await submit('Hi.', 'two')];
    for (const { id } of first) await neighbour.sees(id, 'step.started');
    const foreign = join(disk.outside, 'foreign');
    mkdirSync(foreign);
    // The jobs ahead would free the inodes of their own staging folders as they end.
    for (const name of ['one', 'two'])
      rmSync(join(inWorkspace('admin', name, ''), '../staging'), { recursive: true });
    runSync(['sh', '-c', TAKE_INODES], foreign);
    for (const { id } of first) await neighbour.cancel(id);
    for (const { id } of [patient, cancelled])
      await until(async () => (await neighbour.get(`/v1/jobs/${id}`)).body.status !== 'queued');
    await neighbour.cancel(cancelled.id);
    expect((await neighbour.ended(cancelled.id)).status).toBe('cancelled');
    rmSync(foreign, { recursive: true });
    expect((await neighbour.ended(patient.id)).status).toBe('completed');
  });
});

describe('a key with disk_mb, on an API and a worker that are apart', () => {
  const NAMED = /10 MB of disk \(keys\.small\.disk_mb\)/;
  let stack;
  let git;
  let admin;
  let small;
  let worker;

  beforeAll(async () => {
    await cleanUp();
    git = await startGitServer({ noise: randomBytes(8 * MB) });
    const keys = {
      small: { secrets: ['secret-of-small'], disk_mb: 10 },
      old: { secrets: ['secret-of-old'], disk_mb: 1 },
    };
    stack = await Stack.open({ config: { keys }, env: { ERRAND_ALLOW_HOSTS: git.host } });
    model = stack.model;
    [{ client: admin }, worker] = await Promise.all([stack.api(), stack.worker()]);
    small = admin.as('secret-of-small');
  });

  afterEach(async () => {
    for (const { name } of (await small.get('/v1/sessions')).body.data)
      await small.send('DELETE', `/v1/sessions/${name}`);
  });

  test('what a job writes stops its uploads and new sessions, until a job or a DELETE frees it', async () => {
    const filled = await run(small, { session: 'a' }, sh('head -c 12M /dev/zero > big'));
    expect((await calls(small, filled))[0].output).toMatch(NAMED);
    expect(await worker.prints(/"job":"(\w+)".*stopped from filling the disk/)).toBe(filled.id);
    for (const refused of [
      await upload(small, 'b', 'x', 0),
      await small.post('/v1/jobs', { prompt: 'More.' }),
      await small.post('/v1/jobs', { prompt: 'More.', session: 'new' }),
    ]) {
      expect([refused.status, refused.body.error.code]).toEqual([429, 'quota_exceeded']);
      expect(refused.body.error.message).toMatch(NAMED);
    }
    expect((await upload(admin, 'b', 'x', 12)).status).toBe(200);

    const tidied = await run(small, { session: 'a' }, sh('fallocate -l 2M more', 'rm big'));
    expect((await calls(small, tidied)).map(({ status }) => status)).toEqual(['error', 'ok']);
    expect(await small.file('a', 'more')).toBe('');
    expect((await upload(small, 'b', 'x', 9)).status).toBe(200);
    expect((await upload(small, 'c', 'x', 9)).status).toBe(429);
    await small.send('DELETE', '/v1/sessions/b');
    expect((await upload(small, 'c', 'x', 9)).status).toBe(200);
  });

  test('uploads at the same time share it', async () => {
    const answers = await Promise.all(
      ['a', 'b', 'c', 'd'].map((name) => upload(small, name, 'x', 6)),
    );
    expect(answers.filter(({ status }) => status === 200).length).toBeLessThanOrEqual(1);
    expect((await upload(small, 'g', 'x', 3)).status).toBe(200);
  });

  test.each([
    ['files', () => ({ files: [{ path: 'a', content: 'x'.repeat(11 * MB) }] })],
    ['a clone', () => ({ repo: { url: git.url } })],
  ])('it stops %s', async (_, request) => {
    const { error, session } = await run(small, request());
    expect(error).toMatchObject({ code: 'setup_failed', message: expect.stringMatching(NAMED) });
    expect((await small.get(`/v1/sessions/${session}/files`)).body.data).toEqual([]);
  });

  test('sessions that were stored before it was set count', async () => {
    const workspace = join(stack.data, 'sessions/old/earlier.ses_1/workspace');
    mkdirSync(workspace, { recursive: true });
    writeFileSync(join(workspace, 'big'), Buffer.alloc(2 * MB));
    const old = admin.as('secret-of-old');
    expect((await upload(old, 'a', 'x', 0)).status).toBe(429);
    // A session that expires is not reported to the ledger.
    rmSync(join(workspace, '..'), { recursive: true });
    await until(async () => (await upload(old, 'a', 'x', 0)).status === 200);
  });
});
