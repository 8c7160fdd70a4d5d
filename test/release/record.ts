// Records what a built release offers and stores, for test/release.test.ts to hold later code to.
// Usage: npm run record-release -- PATH
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { cleanUp, PROJECT, until } from '../support/basics.js';
import { HANG } from '../support/model.js';
import { runSync } from '../support/process.js';
import { redisClient } from '../support/redis.js';
import { storeLaterData } from './later-data.js';
import { keepPromises } from './openapi.js';
import {
  blockArchive,
  CONFIG,
  COUNT_ONCE,
  GIT_HOST,
  openStack,
  readAnswer,
  REPO_REQUESTS,
  REQUESTS,
  startRepository,
  STORED_SECRET,
} from './scenes.js';
import { readFiles, readKeys, RECORDED_AT, shiftTimes } from './snapshot.js';
import { LISTS, readSurface } from './surface.js';

/** A worker's name starts with its host's, and is written into every log. */
const HIDE_HOST = `import os from 'node:os';
  import { syncBuiltinESMExports } from 'node:module';
  os.hostname = () => 'host';
  syncBuiltinESMExports();`;

const WORKER_ENV = {
  NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(HIDE_HOST)}`,
  ERRAND_DRAIN_SECONDS: '0',
};

const Created = z.object({ id: z.string() });

/** Leaves a job in each state, stops the release as an upgrade does, and gives the files to keep. */
async function recordData(root: string): Promise<Record<string, string>> {
  const stack = await openStack(root);
  const stored = await stack.start('secret set reader', {}, STORED_SECRET).outcome();
  if (stored.code !== 0) throw new Error(`The secret was not stored: ${stored.stderr}`);
  writeFileSync(join(stack.folder, 'errand.yaml'), JSON.stringify(CONFIG));
  const redis = redisClient(stack.redisUrl);
  const { client, process: api } = await stack.api();
  const interrupted = stack.model.playFor(REQUESTS.interrupted.prompt, COUNT_ONCE, HANG);

  const submit = async (name: keyof typeof REQUESTS): Promise<string> =>
    Created.parse((await client.post('/v1/jobs', REQUESTS[name], { 'Idempotency-Key': name })).body)
      .id;
  const server = await startRepository();
  async function submitWithRepo(name: keyof typeof REPO_REQUESTS): Promise<string | undefined> {
    const { repo, ...request } = REPO_REQUESTS[name];
    const answer = await client.post('/v1/jobs', {
      ...request,
      repo: { ...repo, url: server.url },
    });
    return answer.status === 400 ? undefined : Created.parse(answer.body).id;
  }
  const cloned = await submitWithRepo('cloned');
  const jobs = {
    archived: await submit('archived'),
    unarchived: await submit('unarchived'),
    remembered: await submit('remembered'),
    waiting: await submit('waiting'),
    parent: await submit('parent'),
    interrupted: await submit('interrupted'),
  };
  const unblock = blockArchive(stack, jobs.unarchived);
  const worker = await stack.worker(WORKER_ENV);
  const holds = async (path: string, text: string): Promise<boolean> =>
    (await client.get(path)).text.includes(text);
  const Waiting = z.object({ data: z.array(z.object({ id: z.string(), parent: z.unknown() })) });
  const child = await until(async () => {
    const { data } = Waiting.parse((await client.get('/v1/jobs?status=waiting')).body);
    return data.length === 3 ? data.find(({ parent }) => parent)?.id : undefined;
  });
  await until(() => interrupted.requests.length === 2);
  await until(() => holds(`/v1/jobs/${jobs.unarchived}`, '"completed"'));
  await until(() => holds('/v1/sessions/archived/memory', 'Noted.'));
  await client.post('/v1/sessions/remembered/memory');
  await until(() => holds('/v1/sessions/remembered/memory', 'Noted.'));
  for (const id of [jobs.archived, jobs.remembered])
    await until(async () => (await redis.exists(`errand:log:${id}`)) === 0);
  if (cloned) await until(() => holds(`/v1/jobs/${cloned}`, '"completed"'));
  const later = await storeLaterData(stack, client, server, () => worker.kill('SIGTERM'));
  const queued = await submit('queued');
  const syncing = await submitWithRepo('syncing');

  const ids = { ...jobs, child, queued, ...later?.jobs, ...(cloned && { cloned, syncing }) };
  const day = new Date().toISOString().slice(0, 10);
  const paths = [
    ...Object.values(ids).map((id) => `/v1/jobs/${id}`),
    ...[jobs.archived, jobs.unarchived].flatMap((id) =>
      ['events', 'diff'].map((part) => `/v1/jobs/${id}/${part}`),
    ),
    ...['', '/messages', '/memory'].map((part) => `/v1/sessions/archived${part}`),
    `/v1/usage?from=${day}&to=${day}`,
    ...(later?.paths ?? []),
  ];
  const answers: Record<string, unknown> = {};
  for (const path of paths) answers[path] = await readAnswer(client, path);
  await api.kill('SIGTERM');
  unblock();

  const parts = {
    jobs: ids,
    answers,
    redis: await readKeys(redis),
    files: readFiles(stack.data),
    ...(later && { outside: later.outside }),
  };
  const shift = RECORDED_AT - Date.now();
  return Object.fromEntries(
    Object.entries(parts).map(([name, value]) => {
      const text = shiftTimes(JSON.stringify(value), shift).replaceAll(server.host, GIT_HOST);
      const leak = [stack.folder, root, `${hostname()}-`].find((local) => text.includes(local));
      if (leak) throw new Error(`${name}.json would hold ${leak}, which is this machine's.`);
      return [`${name}.json`, text];
    }),
  );
}

function nameRelease(root: string): string {
  const manifest: unknown = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const { version } = z.object({ version: z.string() }).parse(manifest);
  const { code, stdout, stderr } = runSync(['git', 'rev-parse', '--short=7', 'HEAD'], root);
  if (code !== 0) throw new Error(`${root} has no commit: ${stderr}`);
  return `${version}-${stdout.trim()}`;
}

async function record(root: string): Promise<string> {
  if (!existsSync(join(root, 'dist/apps/cli/main.js')))
    throw new Error(`${root} is not a built checkout of errand. Run npm ci there.`);
  const folder = join(PROJECT, 'test/release/recorded', nameRelease(root));
  if (existsSync(folder)) throw new Error(`${folder} exists. Remove it to record it again.`);

  const { openapi, lists } = await readSurface(root);
  const json = {
    'openapi.json': JSON.stringify(keepPromises(openapi)),
    ...(await recordData(root)),
  };
  mkdirSync(folder, { recursive: true });
  for (const name of LISTS)
    writeFileSync(join(folder, `${name}.txt`), `${lists[name].join('\n')}\n`);
  for (const [name, text] of Object.entries(json)) writeFileSync(join(folder, name), text);
  runSync([join(PROJECT, 'node_modules/.bin/oxfmt'), folder], PROJECT);
  return folder;
}

const [path] = process.argv.slice(2);
if (path === undefined) throw new Error('Give the path of a built checkout of the release.');
process.stdout.write(`Recorded ${await record(resolve(path)).finally(cleanUp)}\n`);
