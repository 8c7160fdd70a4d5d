// `errand --ui` and `--leanui`: the service's routes on a local folder.
import { existsSync, readFileSync, realpathSync, utimesSync, writeFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '#client';
import { followJob } from '#protocol';
import { cleanUp, until } from './support/basics.js';
import { ChatClient } from './support/chat.js';
import { collect } from './support/client.js';
import { openDesk, runInTerminal, toCommandLine } from './support/desk.js';
import { openPage, signIn, tokenOf } from './support/login.js';
import { call, DONE, HANG, startTestModel } from './support/model.js';
import { errand, INTERACTIVE } from './support/process.js';
import { Recorder, recordSilence, startTranscriber } from './support/recorder.js';

const OLD_FILES = ['recordings/rec_1.webm', 'recordings/rec_1.txt', 'transcripts/rec_1.txt'];

let model, ears, desk, server, url, headers, page;

/** Starts a page's server, and signs in by the link that its browser was given. */
async function open(...flags) {
  const opened = join(desk.home, flags[0]);
  const BROWSER = `${opened}.sh`;
  writeFileSync(BROWSER, `#!/bin/sh\necho "$1" >${opened}.new; mv ${opened}.new ${opened}`, {
    mode: 0o755,
  });
  const env = {
    ...desk.env,
    BROWSER,
    ERRAND_CONFIG: join(desk.home, 'errand.yaml'),
    CSAGENT_AUDIO_KEEP_DAYS: '2',
  };
  server = errand([...flags, '--port', '0', '--no-distill'], desk.folder, env, INTERACTIVE);
  url = await server.prints(/ on (http:\/\/localhost:\d+)/);
  await until(() => existsSync(opened));
  page = await openPage(url, readFileSync(opened, 'utf8'));
  ({ headers } = page);
}

beforeAll(async () => {
  [model, ears] = await Promise.all([startTestModel(), startTranscriber()]);
  desk = openDesk(model.url);
  writeFileSync(join(desk.home, 'errand.yaml'), JSON.stringify(ears.config));
  for (const path of [...OLD_FILES, 'recordings/rec_2.webm']) desk.write(path, 'old');
  for (const path of OLD_FILES) utimesSync(join(desk.folder, path), 1e9, 1e9);
  await open('--ui', '--host', '0.0.0.0');
});
afterAll(cleanUp);

test('a page runs a job in the directory, answers its approval, and sees it in the feed', async () => {
  const local = { folder: realpathSync(desk.folder), layout: 'chat', quiet: false };
  expect(await page.me()).toMatchObject({ name: 'local', local });
  const feed = page.jobs.feed();
  expect((await feed.next()).value.type).toBe('ready');
  const { prompt } = model.play(call('write_file', { path: 'a.txt', content: 'hi' }), DONE);
  const { id } = await page.jobs.create({ prompt });
  const { job } = await followJob(page.jobs, id, { ask: async () => ({ decision: 'allow' }) });
  expect([job.status, desk.read('a.txt')]).toEqual(['completed', 'hi']);
  expect(await page.files.readText('local', 'a.txt')).toBe('hi');
  expect((await feed.next()).value.job).toMatchObject({ id, status: 'queued' });
  await feed.return();

  const events = await collect(page.jobs.events(id));
  expect(await collect(page.jobs.events(id, { after: 2 }))).toEqual(events.slice(2));
  expect(await collect(page.jobs.events(id, { after: events.length }))).toEqual([]);
  await expect(page.jobs.diff(id)).rejects.toMatchObject({ code: 'unsupported' });
});

test('a page cancels a job, and a repeat of its request makes none', async () => {
  const request = [
    { prompt: model.play(HANG).prompt, session: 'other' },
    { idempotencyKey: 'once' },
  ];
  const { id } = await page.jobs.create(...request);
  expect(await page.jobs.create(...request)).toMatchObject({ id });
  expect(await page.jobs.cancel(id)).toMatchObject({ status: 'cancelled' });
});

test('without a login, only scripts are served, and only on /api', async () => {
  const { prompt } = model.play(DONE);
  expect((await new ChatClient(url).run(prompt)).events.at(-1).type).toBe('done');
  const chat = `${url}/api/chat?${new URLSearchParams({ prompt }).toString()}`;
  const crossSite = { Cookie: headers.Cookie, 'Sec-Fetch-Site': 'same-site' };
  expect((await fetch(chat, { headers: crossSite })).status).toBe(403);
  expect((await fetch(`${url}/v1/jobs`)).status).toBe(401);
  expect((await signIn(url, { key: '' })).status).toBe(401);
  const rebound = await new Promise((resolve) =>
    get(`${url}/v1/me`, { headers: { ...headers, Host: 'rebound.example' } }, resolve),
  );
  expect(rebound.resume().statusCode).toBe(403);
});

test('the printed link works beside the opened one, and Enter gives another', async () => {
  server.pipes.stdin.write('\n');
  const links = await until(() =>
    /token=\w+[^]*token=\w+/.exec(server.stdout)?.[0].match(/token=\w+/g),
  );
  const statuses = [];
  for (const link of [...links, links[0]])
    statuses.push((await signIn(url, { token: tokenOf(link) })).status);
  expect(statuses).toEqual([200, 200, 401]);
});

test('old audio has gone at the start, and a page records into the directory', async () => {
  const kept = [...OLD_FILES, 'recordings/rec_2.webm'].map((path) =>
    existsSync(join(desk.folder, path)),
  );
  expect(kept).toEqual([false, true, true, true]);
  const recorder = new Recorder(url, { ...headers, Origin: url });
  const { id, path } = await recorder.start('audio/webm', recordSilence(1));
  const transcript = path.replace('recordings', 'transcripts').replace('.webm', '.txt');
  ears.texts.push('Bonjour.', ' ');
  expect(await recorder.transcribe(id, 'fr')).toEqual([
    { type: 'progress', part: 1, total: 1 },
    { type: 'done', path: transcript, text: 'Bonjour.' },
  ]);
  expect(desk.read(transcript)).toBe('Bonjour.');
  expect((await new Recorder(url).transcribe(id)).at(-1)).toEqual({
    type: 'error',
    message: 'No speech detected.',
  });
  expect(ears.uploads.map(({ language }) => language)).toEqual(['fr', null]);
});

test("after a restart the conversation is there, and the terminal's flags hold for the page", async () => {
  const before = await collect(page.sessions.messages('local'));
  expect(before.length).toBeGreaterThan(0);
  expect(await server.kill('SIGINT')).toBe(0);
  await open('--leanui', '--quiet', '--dry-run', '--task', 'tidy', '--api-key', 'k');
  expect(await collect(page.sessions.messages('local'))).toEqual(before);
  expect((await new Client({ url, key: 'k' }).me()).local).toMatchObject({
    layout: 'lean',
    quiet: true,
  });

  const { prompt } = model.play(call('write_file', { path: 'b.txt', content: 'hi' }), DONE);
  const job = await page.jobs.wait((await page.jobs.create({ prompt })).id);
  expect([job.status, existsSync(join(desk.folder, 'b.txt'))]).toEqual(['completed', false]);
  const [{ path }] = await collect(page.files.list('local', { prefix: '.csagent/tasks/tidy' }));
  expect(path).toMatch(/PLAN.md$/);
  const foreign = new Recorder(url, { 'X-API-Key': 'k', Origin: 'http://localhost:1' });
  expect(await foreign.post('start', { type: 'audio/ogg' })).toEqual([403, 'Forbidden origin']);
});

test('in the background of a shell it goes on serving, and after fg Enter gives a link', async () => {
  const shell = runInTerminal('bash --norc', desk.folder, { ...desk.env, BROWSER: 'true' });
  shell.type(`${toCommandLine(['--ui', '--port', '0', '--no-distill'])} &\n`);
  const [at] = /http:\/\/localhost:\d+/.exec(await shell.sees('token='));
  // What is typed during this command stays unread, so any reader of the terminal would try for it.
  shell.type('echo wait$((1 + 1)); until [ -e go ]; do sleep 0.05; done\n');
  await shell.sees('wait2');
  shell.type('jobs; fg\n');
  await shell.sees('jobs; fg');
  expect((await fetch(`${at}/healthz`, { signal: AbortSignal.timeout(20_000) })).status).toBe(200);
  desk.write('go', '');
  await shell.sees('Running');
  shell.type('\n');
  await shell.sees('token=');
  shell.type('\u0003');
  await until(() => fetch(`${at}/healthz`).then(() => false, Boolean));
});
