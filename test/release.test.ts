// Holds this checkout to the promises of each release in test/release/recorded.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { readChannelLogin } from '#config';
import { WeChatLogin } from '#facades/wechat';
import { findBreaks } from './release/openapi.js';
import {
  allowTask,
  blockArchive,
  CHAT,
  CONFIG,
  COUNT_ONCE,
  describeTelegram,
  GIT_HOST,
  openStack,
  PASSWORD,
  PUSH,
  readAnswer,
  REQUESTS,
  RESPONSE,
  SCHEDULE,
  sendA2a,
  startRepository,
  STORED_SECRET,
  TRACE_ID,
} from './release/scenes.js';
import { Files, Keys, RECORDED_AT, shiftTimes, writeFiles, writeKeys } from './release/snapshot.js';
import { LISTS, readSurface } from './release/surface.js';
import { cleanUp, PROJECT, until } from './support/basics.js';
import { startTelegram } from './support/channels/telegram.js';
import { OWNER } from './support/channels/wechat.js';
import { ofType } from './support/client.js';
import { startCollector } from './support/collector.js';
import { git } from './support/git-server.js';
import { DONE } from './support/model.js';
import { redisClient } from './support/redis.js';

const RECORDED = join(PROJECT, 'test/release/recorded');

let surface;

beforeAll(async () => {
  surface = await readSurface(PROJECT);
});
afterAll(cleanUp);

describe.each(readdirSync(RECORDED))('release %s', (release) => {
  const isFirst = release === '0.1.0-2163f47';
  const read = (name) => readFileSync(join(RECORDED, release, name), 'utf8');

  test('its HTTP API is still offered', () => {
    expect(findBreaks(JSON.parse(read('openapi.json')), surface.openapi)).toEqual([]);
  });

  test.each(LISTS)('all of its %s.txt is still offered', (name) => {
    const promised = read(`${name}.txt`).trimEnd().split('\n');
    expect(promised.filter((fact) => !surface.lists[name].includes(fact))).toEqual([]);
  });

  describe('the data that it stored', () => {
    const jobs = JSON.parse(read('jobs.json'));
    /** By path: what the release answered, and what this checkout answers before a worker starts. */
    let promised;
    const answers = {};
    let stack;
    let server;
    let client;
    let redis;
    let collector;
    let unblockArchive;

    beforeAll(async () => {
      stack = await openStack();
      stack.model.playFor(REQUESTS.interrupted.prompt, COUNT_ONCE, DONE);
      writeFileSync(join(stack.folder, 'errand.yaml'), JSON.stringify(CONFIG));
      redis = redisClient(stack.redisUrl);
      const age = Date.now() - RECORDED_AT;
      server = await startRepository();
      server.commit({ 'tests/reviewed': '' });
      const load = (name) =>
        JSON.parse(shiftTimes(read(name), age).replaceAll(GIT_HOST, server.host));
      promised = load('answers.json');
      writeFiles(stack.data, Files.parse(load('files.json')));
      await writeKeys(redis, Keys.parse(load('redis.json')));
      unblockArchive = blockArchive(stack, jobs.unarchived);

      ({ client } = await stack.api());
      for (const path of Object.keys(promised)) answers[path] = await readAnswer(client, path);
      collector = await startCollector();
      const tracing = { OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: '10' };
      await stack.worker(isFirst ? {} : tracing);
    });

    const readDiff = async (id) => (await client.get(`/v1/jobs/${id}/diff`)).text;
    const allow = async (id) => client.answer(await client.job(id), 0, 'allow');

    test('jobs, events, patches, sessions and usage read as they did', () => {
      expect(answers).toMatchObject(promised);
    });

    test("its jobs are found by the filters, and in every key's list", async () => {
      const find = async (query) =>
        (await client.get(`/v1/jobs?${query}`)).body.data.map(({ id }) => id);
      expect(await find(`parent=${jobs.parent}`)).toEqual([jobs.child]);
      const { agent, model, created_at } = promised[`/v1/jobs/${jobs.archived}`];
      // The filter of an indexed job reads the time in its id, which a recording does not shift.
      const earlier = new Date(isFirst ? Date.parse(created_at) - 1 : RECORDED_AT).toISOString();
      const filter = new URLSearchParams({ key: '*', agent, model, created_after: earlier });
      expect(await find(filter.toString())).toContain(jobs.archived);
      expect(await find(`created_before=${created_at}`)).not.toContain(jobs.archived);
      expect(await find('key=*')).toEqual(Object.values(jobs).map(String).toSorted().toReversed());
    });

    test("a session from before errand counted sessions' tokens has no usage", async () => {
      const { data } = (await client.get('/v1/sessions')).body;
      expect(new Set(data.map(({ usage }) => usage === null))).toEqual(new Set([isFirst]));
    });

    test('a job that ended before there were child_actions has null', () => {
      for (const path of [jobs.archived, jobs.unarchived].map((id) => `/v1/jobs/${id}`)) {
        const expected = promised[path].child_actions ?? null;
        expect(answers[path].child_actions).toEqual(expected);
        expect(answers[`${path}/events`].at(-1).data.child_actions).toEqual(expected);
      }
    });

    test("a job that waits for its child lists the child's action", () => {
      const [{ id }] = promised[`/v1/jobs/${jobs.child}`].actions;
      expect(answers[`/v1/jobs/${jobs.parent}`].child_actions).toMatchObject([
        { id, job: jobs.child },
      ]);
    });

    test('a log that was still in Redis is archived, and reads the same', async () => {
      unblockArchive();
      await until(() => redis.hexists(`errand:job:${jobs.unarchived}`, 'events'));
      await redis.del(`errand:log:${jobs.unarchived}`);
      for (const path of Object.keys(promised).filter((one) => one.includes(jobs.unarchived)))
        expect(await readAnswer(client, path)).toEqual(answers[path]);
    });

    test('a waiting job takes its answer and completes, with a patch from its old start', async () => {
      expect(await allow(jobs.waiting)).toMatchObject({ status: 200 });
      expect(await client.ended(jobs.waiting)).toMatchObject({ status: 'completed' });
      expect(await readDiff(jobs.waiting)).toContain('\n First line.\n+Second line.\n');
    });

    test('a job that waits for its child completes once the child is answered', async () => {
      expect(await allow(jobs.child)).toMatchObject({ status: 200 });
      expect(await client.ended(jobs.parent)).toMatchObject({ status: 'completed' });
      expect(ofType(await client.events(jobs.parent), 'tool.ended')).toMatchObject([
        { data: { status: 'ok', output: expect.stringContaining('Done.') } },
      ]);
    });

    test('a queued job runs with its files, variables and check', async () => {
      expect(await client.ended(jobs.queued)).toMatchObject({
        status: 'completed',
        last_check: { passed: true },
      });
      expect(await client.file('queued', 'notes.txt')).toBe('First line.\nGood morning\n');
    });

    if (!isFirst) {
      test("a queued sync merges new commits into its session's clone and work", async () => {
        expect(await client.ended(jobs.syncing)).toMatchObject({
          status: 'completed',
          last_check: { output: 'new\nold\nreviewed\nset\n' },
        });
      });
    }

    test('a request is known and can be retried, unless the first release archived it', async () => {
      await until(() => redis.hexists(`errand:job:${jobs.queued}`, 'events'));
      const { prompt, session, check } = REQUESTS.queued;
      const path = `/v1/jobs/${jobs.queued}`;
      const { body } = await client.get(`${path}/request`);
      expect(body).toMatchObject({ prompt, session, check, erased: ['env.GREETING'] });
      const retry = await client.post(`${path}/retry`, { with: { env: { GREETING: 'morning' } } });
      await client.ended(retry.body.id);
      expect(await client.file('queued', 'notes.txt')).toBe('First line.\nmorning\n');

      const archived = `/v1/jobs/${jobs.archived}`;
      const answered = [
        await client.get(`${archived}/request`),
        await client.post(`${archived}/retry`),
        await client.post(`${archived}/messages`, { text: 'Go on.' }),
      ];
      expect(answered.map(({ status }) => status)).toEqual(
        isFirst ? [409, 409, 409] : [200, 202, 202],
      );
    });

    test('a job that was running goes on, and repeats no call', async () => {
      expect(await client.ended(jobs.interrupted)).toMatchObject({ status: 'completed' });
      expect(await client.file('interrupted', 'count.txt')).toBe('once\n');
    });

    test("a session's next job sees its conversation and its summary", async () => {
      const { prompt, requests } = stack.model.play(DONE);
      await client.run({ prompt, session: 'remembered' });
      const seen = requests[0].messages.map(({ content }) => content).join('\n');
      for (const text of [REQUESTS.remembered.prompt, 'A fine name.', 'Noted.'])
        expect(seen).toContain(text);
    });

    test('a stored secret opens', async () => {
      expect(await client.as(STORED_SECRET).get('/v1/jobs')).toMatchObject({ status: 200 });
    });

    test.each(Object.keys(REQUESTS).filter((name) => name in jobs))(
      'the Idempotency-Key of the %s job matches its request and no other',
      async (name) => {
        const send = (request) => client.post('/v1/jobs', request, { 'Idempotency-Key': name });
        expect((await send(REQUESTS[name])).body).toMatchObject({ id: jobs[name] });
        expect(await send({ ...REQUESTS[name], prompt: 'Another.' })).toMatchObject({
          status: 409,
        });
      },
    );

    if (isFirst) return;
    const { secrets, login, response, branch } = JSON.parse(read('outside.json'));

    test('a queued job reads its message, and one that starts later can be cancelled', async () => {
      expect(await client.ended(jobs.steered)).toMatchObject({ output: 'Olive.' });
      expect(await client.job(jobs.deferred)).toMatchObject({ status: 'queued' });
      await client.cancel(jobs.deferred);
      expect(await client.ended(jobs.deferred)).toMatchObject({ status: 'cancelled' });
    });

    test('a schedule ticks once it is resumed, with its secret', async () => {
      const path = `/v1/schedules/${SCHEDULE.name}`;
      await client.send('PATCH', path, { paused: false, cron: '* * * * * *' });
      const id = await until(async () => (await client.get(path)).body.last_job);
      await client.send('DELETE', path);
      const { session } = await client.ended(id);
      expect(await client.file(session, 'notes.txt')).toBe(`${SCHEDULE.job.env.GREETING}\n`);
    });

    test('a stored key works, and a revoked one does not', async () => {
      expect(await client.as(secrets.made).get('/v1/jobs')).toMatchObject({ status: 200 });
      expect(await client.as(secrets.revoked).get('/v1/jobs')).toMatchObject({ status: 401 });
    });

    test("a key has its current session and provider on agent.cpp's routes", async () => {
      expect((await client.get('/api/fs/list')).body.entries).toMatchObject([
        { name: 'notes.txt' },
      ]);
      expect((await client.get('/api/providers')).body.current_provider).toBe('spare');
    });

    test('a browser is still signed in', async () => {
      const me = await fetch(`${client.url}/v1/me`, { headers: login });
      expect(await me.json()).toMatchObject({ name: 'made' });
    });

    test("a queued job joins its caller's trace", async () => {
      expect((await collector.spanOfJob(jobs.steered)).trace).toBe(TRACE_ID);
    });

    test("a response of OpenAI's API is found by its id, and repeats its request", async () => {
      expect((await client.get(`/openai/v1/responses/${response}`)).body).toMatchObject({
        instructions: RESPONSE.instructions,
        output: [{ content: [{ text: 'Oak.' }] }],
      });
    });

    test('an A2A reply that is sent again does not allow the next call', async () => {
      const { task } = (await sendA2a(client, allowTask(jobs.asking))).body;
      expect(task.status.message.parts[0].text).toContain('echo second');
    });

    test('a channel goes on from its cursor, and takes the answer to its open question', async () => {
      const telegram = await startTelegram();
      const bot = telegram.addBot();
      bot.write(CHAT.user, CHAT.prompt);
      bot.write(CHAT.user, 'yes');
      const channels = { tg: describeTelegram(telegram.url, bot.token) };
      writeFileSync(join(stack.folder, 'errand.yaml'), JSON.stringify({ ...CONFIG, channels }));
      await until(() => bot.sent.length >= 2);
      expect(bot.textsTo(CHAT.user).toSorted()).toEqual(['Allowed.', 'Done.']);
      expect(await client.job(jobs.chatted)).toMatchObject({ status: 'completed' });
    });

    test('a login to WeChat opens', async () => {
      const text = await readChannelLogin({ data: stack.data, variable: () => PASSWORD }, 'wx');
      expect(WeChatLogin.parse(JSON.parse(text)).owner).toBe(OWNER);
    });

    test('the follow-up of a job that pushed adds one commit to its branch', async () => {
      git(server.folder, ['fast-import'], `${branch}\n`);
      const path = `/v1/jobs/${jobs.pushed}`;
      const { body } = await client.post(`${path}/messages`, { text: PUSH.prompt });
      const { pushed } = await client.ended(body.id);
      expect(git(server.folder, ['log', '-1', '--format=%H %P', PUSH.push.branch])).toBe(
        `${pushed.commit} ${promised[path].pushed.commit}`,
      );
    });
  });
});
