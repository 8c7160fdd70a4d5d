// Messages, retries, requests, deletions and history: first on every `Errand`, then over HTTP.
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { followJob } from '#protocol';
import { CLIENT, LOCAL, SERVICE } from './conformance/implementations.js';
import { cleanUp, gate, processesWith, uniqueSleep, until } from './support/basics.js';
import { collect, ofType } from './support/client.js';
import { after, call, DONE, HANG, sh } from './support/model.js';
import { errand as runErrand } from './support/process.js';
import { redisClient } from './support/redis.js';
import { ProviderError } from './support/scripted-model.js';
import { SECRET, Stack } from './support/stack.js';

const ASK = { sh: 'ask' };
const HISTORY = [
  { role: 'user', text: 'Call me Ishmael.' },
  { role: 'assistant', text: 'I will.' },
];
const PNG_HEAD = Buffer.from('89504e470d0a1a0a', 'hex');
/** Too large for Redis. */
const newImage = () =>
  `data:image/png;base64,${Buffer.concat([PNG_HEAD, randomBytes(20_000)]).toString('base64')}`;

let stack;
let client;

beforeAll(async () => {
  const keys = {
    red: { secrets: ['secret-of-red'] },
    eye: { secrets: ['secret-of-eye'], admin: true },
  };
  stack = await Stack.open({ config: { models: { second: {} }, keys } });
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), "tools: ['*', delegate]");
  ({ client } = await stack.serve());
});
afterAll(cleanUp);

const newName = () => `n${randomUUID()}`;
const said = ({ messages }) => messages.slice(1).map(({ role, content }) => `${role}: ${content}`);
const refusalOf = (attempt) =>
  attempt.then(
    (value) => ({ notRefused: value }),
    ({ code, param, message }) => ({ code, param, message }),
  );

describe.each([SERVICE, CLIENT, LOCAL])('$name', ({ open }) => {
  const by = open === LOCAL.open ? 'local' : 'admin';
  let errand;
  let jobs;
  beforeAll(async () => {
    errand = await open(stack, client.url);
    jobs = errand.jobs;
  });

  const start = (turns, fields) =>
    jobs.create({ prompt: stack.model.play(...turns).prompt, session: newName(), ...fields });
  const ended = ({ id }) => jobs.wait(id, { until: 'ended' });
  const run = async (turns, fields) => ended(await start(turns, fields));
  const dataOf = async ({ id }, type) =>
    ofType(await collect(jobs.events(id)), type).map(({ data }) => data);
  const remembered = async ({ session }) =>
    (await collect(errand.sessions.messages(session))).map(({ text }) => text).toReversed();

  async function reach({ id }, wanted) {
    for await (const event of jobs.events(id)) if (event.type === wanted) return;
    throw new Error(`The job ended without ${wanted}.`);
  }

  /** Sends a message, to which the model plays these turns. */
  async function say({ id }, turns, fields, options) {
    const scenario = stack.model.play(...turns);
    const job = await jobs.message(id, { text: scenario.prompt, ...fields }, options);
    return { ...scenario, job };
  }

  test('a message joins the conversation after the calls in flight, and stays there', async () => {
    const hold = gate();
    const job = await start([after(hold, sh('echo one'))]);
    await reach(job, 'step.started');
    const image = newImage();
    const message = await say(job, [{ text: 'Corrected.' }], { images: [image] });
    expect(message.job).toMatchObject({ id: job.id, status: 'running' });
    hold.open();

    expect(await ended(job)).toMatchObject({ output: 'Corrected.', steps: 2, unread_messages: [] });
    const [request] = message.requests;
    expect(request.messages.find(({ role }) => role === 'tool').content).toBe('one\n');
    expect(request.raw.json).toContain(image);
    const items = [];
    await followJob(jobs, job.id, { onItem: (item) => items.push(item) });
    expect(items.filter(({ type }) => /message|delivery/.test(type))).toEqual([
      { type: 'message', text: message.prompt, by },
      { type: 'delivery', messages: 1 },
    ]);

    // The next job's request begins as this job's last one did, so a server's cache holds.
    const next = await say(job, [DONE]);
    await ended(next.job);
    expect(next.requests[0].messages.slice(0, -2)).toEqual(request.messages);
    expect(await remembered(job)).toEqual([
      job.prompt,
      '',
      'one\n',
      message.prompt,
      'Corrected.',
      next.prompt,
      'Done.',
    ]);
  });

  test('a message that comes during the check has the work checked again', async () => {
    const file = newName();
    const check = { command: `echo begun; until test -e ${file}; do sleep 0.02; done` };
    const job = await start([DONE], { check });
    await reach(job, 'check.output');
    await say(job, [{ text: 'Also done.' }]);
    await errand.files.write(job.session, file, '');
    expect(await ended(job)).toMatchObject({
      output: 'Also done.',
      last_check: { passed: true, attempt: 2 },
    });
  });

  test('an interrupt stops a reply, a command and the calls after it, and refuses actions', async () => {
    const sleeping = uniqueSleep();
    const job = await start([sh('true'), HANG], { approvals: { write_file: 'ask' } });
    await reach(job, 'text.delta');
    await say(job, [sh(sleeping, 'echo late')], { interrupt: true });
    await until(() => processesWith(sleeping).length);
    await say(job, [call('write_file', { path: newName(), content: '' })], { interrupt: true });
    expect((await jobs.wait(job.id)).actions).toHaveLength(1);
    expect(processesWith(sleeping)).toEqual([]);
    expect((await say(job, [DONE], { interrupt: true })).job.actions).toEqual([]);

    expect(await ended(job)).toMatchObject({ status: 'completed', steps: 4 });
    expect(await dataOf(job, 'step.reset')).toEqual([{ step: 2, reason: 'a message has come' }]);
    expect(await dataOf(job, 'action.resolved')).toMatchObject([{ outcome: 'rejected', by }]);
    const results = await dataOf(job, 'tool.ended');
    expect(results.slice(1).map(({ details }) => details.fault)).toEqual([
      'interrupted',
      'not_run',
      'rejected',
    ]);
  });

  test('a waiting job and a queued one keep a message until they go on, once for its key', async () => {
    const waiting = await start([sh('true')], { approvals: ASK });
    const queued = await start([DONE], { session: waiting.session });
    const { actions } = await jobs.wait(waiting.id);
    const options = { idempotencyKey: newName() };
    const first = await say(waiting, [DONE], {}, options);
    expect(first.job).toMatchObject({ status: 'waiting', actions });
    await jobs.message(queued.id, { text: 'Be quick.' });
    await jobs.answer(waiting.id, actions[0].id, { decision: 'allow' });
    await ended(queued);

    const repeat = (text) => jobs.message(waiting.id, { text, interrupt: false }, options);
    expect(await repeat(first.prompt)).toMatchObject({ id: waiting.id, status: 'completed' });
    expect(await refusalOf(repeat('Other.'))).toMatchObject({ param: 'Idempotency-Key' });
    expect((await remembered(queued)).slice(3)).toEqual([
      first.prompt,
      'Done.',
      queued.prompt,
      'Be quick.',
      'Done.',
    ]);
  });

  test('a message with no reply is listed as unread, and is not remembered', async () => {
    const hold = gate();
    const failing = await start([after(hold)], { limits: { steps: 1 } });
    await reach(failing, 'step.started');
    await jobs.message(failing.id, { text: 'Too late.' });
    hold.open();
    expect(await ended(failing)).toMatchObject({
      error: { code: 'step_limit' },
      unread_messages: [{ text: 'Too late.', by }],
    });
    expect(await remembered(failing)).toEqual([failing.prompt, 'Done.']);

    const cancelled = await start([sh('true'), HANG]);
    await reach(cancelled, 'text.delta');
    const seen = await say(cancelled, [HANG], { interrupt: true });
    await until(() => seen.requests.length);
    await jobs.message(cancelled.id, { text: 'Never sent.' });
    await jobs.cancel(cancelled.id);
    const unread = (await ended(cancelled)).unread_messages;
    expect(unread.map(({ text }) => text)).toEqual([seen.prompt, 'Never sent.']);
    expect(await remembered(cancelled)).not.toContain(seen.prompt);
    expect(await refusalOf(say(cancelled, [DONE]))).toMatchObject({ code: 'conflict' });
  });

  test('a follow-up has the same terms, and does not prepare the workspace again', async () => {
    const file = newName();
    const job = await run([sh(`echo model >> ${file}`), DONE], {
      model: 'second',
      files: [{ path: file, content: 'given\n' }],
      setup: { command: `echo setup >> ${file}` },
      check: { command: `cat ${file}` },
      metadata: { ticket: '7' },
    });
    const options = { idempotencyKey: newName() };
    const fields = { with: { limits: { steps: 5 } } };
    const { job: next, prompt } = await say(job, [DONE], fields, options);
    expect(await ended(next)).toMatchObject({
      follows: job.id,
      retry_of: null,
      prompt,
      session: job.session,
      model: 'second',
      metadata: { ticket: '7' },
      last_check: { output: 'given\nsetup\nmodel\n' },
    });
    expect(await dataOf(next, 'step.started')).toEqual([{ step: 1, max: 5 }]);
    expect((await jobs.message(job.id, { text: prompt, ...fields }, options)).id).toBe(next.id);
  });

  test('a retry runs the request again, once it has the secrets', async () => {
    const [file, image] = [newName(), newImage()];
    const job = await start([sh(`echo "$(cat ${file}) \${#TOKEN}"`), DONE], {
      approvals: ASK,
      files: [{ path: file, content: 'AAECAw==', encoding: 'base64' }],
      env: { TOKEN: 'the-first-token' },
      history: HISTORY,
      images: [image],
      origin: { protocol: 'other', request: { id: 7 } },
    });
    for (const attempt of [() => jobs.retry(job.id), () => jobs.delete(job.id)])
      expect(await refusalOf(attempt())).toMatchObject({ code: 'conflict' });
    await jobs.cancel(job.id);
    await ended(job);

    const shown = await jobs.request(job.id);
    expect(shown).toMatchObject({ prompt: job.prompt, approvals: ASK, erased: ['env.TOKEN'] });
    expect(shown.files).toEqual([{ path: file, size: 4 }]);
    expect(shown.images).toEqual([{ type: 'image/png', size: 20_008 }]);
    expect((await jobs.request(job.id, { images: true })).images).toMatchObject([{ url: image }]);
    expect(shown.origin).toEqual({ protocol: 'other', request: { id: 7 } });
    expect(JSON.stringify(shown)).not.toContain('the-first-token');
    expect(await refusalOf(jobs.retry(job.id))).toEqual({
      code: 'invalid_request',
      param: 'with.env',
      message: expect.stringContaining('env.TOKEN'),
    });
    expect(await refusalOf(jobs.retry(job.id, { with: { modle: 'x' } }))).toMatchObject({
      param: 'with.modle',
    });

    const retry = { with: { env: { TOKEN: 'the-second-token' }, approvals: null } };
    const options = { idempotencyKey: newName() };
    const again = await ended(await jobs.retry(job.id, retry, options));
    expect(again).toMatchObject({ status: 'completed', retry_of: job.id, session: job.session });
    expect((await dataOf(again, 'tool.ended'))[0].output).toContain(' 16\n');
    expect((await jobs.retry(job.id, retry, options)).id).toBe(again.id);
    expect((await jobs.request(again.id)).origin).toBeUndefined();
    expect((await remembered(job)).filter((text) => text === HISTORY[0].text)).toHaveLength(1);

    await jobs.delete(job.id);
    for (const method of ['get', 'request', 'retry', 'delete'])
      expect(await refusalOf(jobs[method](job.id))).toMatchObject({ code: 'not_found' });
    const listed = await collect(jobs.list({ session: job.session }));
    expect(listed.map(({ id }) => id)).toEqual([again.id]);
  });

  test('history starts the conversation of a new session, and of no other', async () => {
    const history = [{ role: 'assistant', text: 'Hello.' }, HISTORY[0], ...HISTORY];
    const { prompt, requests } = stack.model.play(DONE);
    const job = await ended(await jobs.create({ prompt, history }));
    expect(said(requests[0]).slice(1)).toEqual([
      'assistant: Hello.',
      'user: Call me Ishmael.\n\nCall me Ishmael.',
      'assistant: I will.',
      `user: ${prompt}`,
    ]);
    expect((await remembered(job)).slice(-3)).toEqual(['I will.', prompt, 'Done.']);
    expect(await refusalOf(start([DONE], { session: job.session, history }))).toMatchObject({
      code: 'conflict',
      param: 'history',
    });
  });

  test('a job takes only so much text', async () => {
    const job = await start([sh('true')], { approvals: ASK });
    await jobs.wait(job.id);
    const send = (text) => jobs.message(job.id, { text });
    await send('€'.repeat(1_000_000));
    expect(await refusalOf(send('€'.repeat(500_000)))).toMatchObject({ code: 'too_large' });
    expect(await refusalOf(send(' '))).toMatchObject({ param: 'text' });
    await jobs.cancel(job.id);
    expect((await ended(job)).unread_messages).toHaveLength(1);
  });
});

describe('over HTTP', () => {
  const folderOf = (id) => join(stack.data, 'jobs', id.at(-1), id);
  const start = (turns, fields) =>
    client.submit({ prompt: stack.model.play(...turns).prompt, ...fields });

  /** Leaves only what is on disk. */
  async function archive({ id }) {
    await client.ended(id);
    const redis = redisClient(stack.redisUrl);
    await until(() => redis.hexists(`errand:job:${id}`, 'events'));
    await redis.del(`errand:log:${id}`);
  }

  test("an archived job's request has its large parts and no secret, until it is deleted", async () => {
    const image = newImage();
    const { prompt, requests } = stack.model.play(DONE);
    const job = await client.submit({
      prompt,
      extra_instructions: 'Be kind. '.repeat(3000),
      images: [image],
      files: [{ path: 'large.txt', content: 'x'.repeat(40_000) }],
      env: { TOKEN: 'a-secret-of-the-job' },
      setup: { command: 'true', seconds: 7, env: { OTHER: 'a-secret-of-the-set-up' } },
    });
    await archive(job);
    const stored = readdirSync(folderOf(job.id), { recursive: true })
      .map((name) => join(folderOf(job.id), name))
      .filter((path) => statSync(path).isFile());
    expect(stored.filter((path) => readFileSync(path, 'utf8').includes('a-secret'))).toEqual([]);
    expect((await client.get(`/v1/jobs/${job.id}/request`)).body).toMatchObject({
      images: [{ type: 'image/png', size: 20_008 }],
      files: [{ path: 'large.txt', size: 40_000 }],
      erased: ['env.TOKEN', 'setup.env.OTHER'],
    });

    const retry = (changes) => client.post(`/v1/jobs/${job.id}/retry`, { with: changes });
    expect((await retry({ env: {} })).body.error.param).toBe('with.setup.env');
    const { status, headers, body } = await retry({ env: {}, setup: { env: {} } });
    expect([status, headers.get('location')]).toEqual([202, `/v1/jobs/${body.id}`]);
    expect((await client.send('DELETE', `/v1/jobs/${job.id}`)).status).toBe(204);
    expect(existsSync(folderOf(job.id))).toBe(false);

    const again = await client.ended(body.id);
    expect(again.session).not.toBe(job.session);
    expect(await client.file(again.session, 'large.txt')).toHaveLength(40_000);
    expect(requests[1].raw.json).toBe(requests[0].raw.json);
    expect((await client.get(`/v1/jobs/${body.id}/request`)).body.setup.seconds).toBe(7);
  });

  test('a message that is refused leaves no image on disk', async () => {
    const job = await start([sh('true')], { approvals: ASK });
    const headers = { 'Idempotency-Key': newName() };
    const send = () =>
      client.post(`/v1/jobs/${job.id}/messages`, { text: 'See.', images: [newImage()] }, headers);
    expect([(await send()).status, (await send()).status]).toEqual([200, 409]);
    expect(readdirSync(join(folderOf(job.id), 'images'))).toHaveLength(1);
    await client.cancel(job.id);
  });

  test('an interrupt cancels the children that a job waits for', async () => {
    const child = stack.model.play(HANG);
    const job = await start([call('delegate', { prompt: child.prompt })], { agent: 'lead' });
    await Promise.all([client.sees(job.id, 'job.waiting'), until(() => child.requests.length)]);
    const { prompt: text, requests } = stack.model.play(DONE);
    const answer = await client.post(`/v1/jobs/${job.id}/messages`, { text, interrupt: true });
    expect(answer.status).toBe(200);
    expect((await client.ended(job.id)).status).toBe('completed');
    expect(said(requests[0]).join()).toMatch(/tool: job_\w+ cancelled/);
  });

  test('a message waits with its job through an outage of the model', async () => {
    let isDown = true;
    const { prompt, requests } = stack.model.play(() => {
      if (!isDown) return DONE;
      throw new ProviderError(429, 'Slow down.', { headers: { 'retry-after': '1' } });
    });
    const { id } = await client.submit({ prompt, model: 'second' });
    await client.sees(id, 'job.waiting');
    await client.post(`/v1/jobs/${id}/messages`, { text: 'Be brief.' });
    isDown = false;
    expect(await client.ended(id)).toMatchObject({ status: 'completed', unread_messages: [] });
    expect(said(requests.at(-1))).toEqual([`user: ${prompt}\n\nBe brief.`]);
  });

  test("another key's job is not found, an admin only reads it, and a manager does all", async () => {
    const red = client.as('secret-of-red');
    const { id } = await red.run({ prompt: 'Hello.' });
    const own = await start([DONE]);
    const statuses = async (caller, job, query = '') => {
      const path = (rest) => `/v1/jobs/${job}${rest}${query}`;
      return [
        await caller.get(path('/request')),
        await caller.post(path('/messages'), { text: 'Go on.' }),
        await caller.post(path('/retry')),
        await caller.send('DELETE', path('')),
      ].map(({ status }) => status);
    };
    expect(await statuses(red, own.id)).toEqual([404, 404, 404, 404]);
    expect(await statuses(red, own.id, '?key=admin')).toEqual([403, 403, 403, 403]);
    expect(await statuses(client, id)).toEqual([404, 404, 404, 404]);
    expect(await statuses(client.as('secret-of-eye'), id, '?key=red')).toEqual([
      200, 403, 403, 403,
    ]);
    expect(await statuses(client, id, '?key=*')).toEqual([200, 202, 202, 204]);
    const made = (await red.get('/v1/jobs')).body.data;
    expect(made).toMatchObject([{ retry_of: id }, { follows: id }]);

    const live = await red.submit({ prompt: stack.model.play(HANG).prompt });
    await client.post(`/v1/jobs/${live.id}/messages?key=red`, { text: 'Stop that.' });
    expect((await red.sees(live.id, 'message.added')).data.by).toBe('admin');
    await red.cancel(live.id);
  });

  test('errand say and errand retry', async () => {
    const env = { ERRAND_URL: client.url, ERRAND_API_KEY: SECRET, TOKEN: 'a-new-token' };
    const run = (args, input) => runErrand(args, stack.folder, env, input).outcome();
    const job = await start([sh('true'), HANG], { env: { TOKEN: 'the-old-token' } });
    await client.sees(job.id, 'text.delta');
    const { prompt } = stack.model.play({ text: 'Corrected.' });
    expect(await run(['say', job.id, '-', '--interrupt', '--watch'], prompt)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining(`admin says:\n  ${prompt}`),
    });

    writeFileSync(join(stack.folder, 'with.yaml'), `prompt: ${prompt}\nmetadata: { try: '2' }`);
    const { stdout } = await run(['retry', job.id, '--env', 'TOKEN', '--with', 'with.yaml']);
    expect(await client.ended(stdout.trim())).toMatchObject({
      retry_of: job.id,
      output: 'Corrected.',
      metadata: { try: '2' },
    });
  });
});
