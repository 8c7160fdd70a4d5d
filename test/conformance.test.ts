import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { fromBufferPromise } from 'yauzl';
import { ErrandError, followJob, Job, JobEvent, Transcript } from '#protocol';
import { CLIENT, LOCAL, SERVICE } from './conformance/implementations.js';
import { cleanUp, gate, until } from './support/basics.js';
import { collect, ofType } from './support/client.js';
import { git, startGitServer } from './support/git-server.js';
import { after, call, DONE, HANG, sh } from './support/model.js';
import { Stack } from './support/stack.js';

const ASK = { sh: 'ask' };
const CALLER_TOOL = { name: 'look_up', description: 'Looks a word up.' };

let stack: Stack;
let url: string;

beforeAll(async () => {
  stack = await Stack.open({
    config: { models: { second: {} } },
    env: { ERRAND_ALLOW_HOSTS: '127.0.0.1' },
  });
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/brief.yaml'), 'description: Short.\nlimits: {steps: 2}');
  url = (await stack.serve()).client.url;
});
afterAll(cleanUp);

const newName = () => `n${randomUUID()}`;
const text = (bytes) => new TextDecoder().decode(bytes);
const types = (events) => events.map(({ type }) => type).filter((type) => type !== 'text.delta');

async function expectRefusal(attempt, expected) {
  const error = await attempt.then(
    (value) => ({ notRefused: value }),
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(ErrandError);
  expect({ code: error.code, param: error.param }).toMatchObject(expected);
}

async function unzip(bytes) {
  const zip = await fromBufferPromise(bytes);
  const files = [];
  for await (const entry of zip.eachEntry()) {
    const content = await collect(await zip.openReadStreamPromise(entry));
    files.push([entry.fileName, text(Buffer.concat(content))]);
  }
  return files;
}

describe.each([SERVICE, CLIENT, LOCAL])('$name', ({ open }) => {
  let errand;
  beforeAll(async () => {
    errand = await open(stack, url);
  });

  /** Starts a job in a session of its own, on which the model plays these turns. */
  const start = (turns, fields = {}, options) =>
    errand.jobs.create(
      { prompt: stack.model.play(...turns).prompt, session: newName(), ...fields },
      options,
    );
  const ended = ({ id }) => errand.jobs.wait(id, { until: 'ended' });
  const run = async (turns, fields) => ended(await start(turns, fields));
  const eventsOf = ({ id }, options) => collect(errand.jobs.events(id, options));

  async function reach({ id }, wanted) {
    for await (const event of errand.jobs.events(id)) if (event.type === wanted) return event;
    throw new Error(`The job ended without ${wanted}.`);
  }

  describe('a job', () => {
    test('runs its tools, and its events tell one story to the end', async () => {
      const created = await start([sh('echo hi; exit 3'), DONE], { metadata: { run: '1' } });
      expect(Job.parse(created)).toMatchObject({ output: null, ended_at: null, actions: [] });
      const events = await eventsOf(created);
      expect(types(events)).toEqual([
        'job.queued',
        'job.started',
        'step.started',
        'model.replied',
        'tool.started',
        'tool.output',
        'tool.ended',
        'step.started',
        'model.replied',
        'job.completed',
      ]);
      expect(events.map((event) => JobEvent.parse(event))).toEqual(events);
      expect(events.map(({ id }) => id)).toEqual(events.map((_, index) => index + 1));
      expect(ofType(events, 'model.replied')[0]?.data.tool_calls).toMatchObject([
        { name: 'sh', kind: 'execute', subject: 'echo hi; exit 3' },
      ]);
      expect(ofType(events, 'tool.ended')[0]?.data.details).toMatchObject({ exit_code: 3 });

      const job = await errand.jobs.get(created.id);
      expect(job).toEqual(events.at(-1)?.data);
      expect(job).toMatchObject({
        status: 'completed',
        output: 'Done.',
        session: created.session,
        steps: 2,
        child_actions: [],
        metadata: { run: '1' },
      });
      expect(await eventsOf(job)).toEqual(events);
      expect(await eventsOf(job, { after: 3 })).toEqual(events.slice(3));
      expect(await eventsOf(job, { after: events.length })).toEqual([]);
    });

    test("gives setup.env to its set-up alone, and shows the set-up's output", async () => {
      const command = 'echo "[$TOKEN]"';
      const job = await run([DONE], {
        setup: { command, env: { TOKEN: 'hidden-value' } },
        check: { command },
      });
      const output = ofType(await eventsOf(job), 'setup.output').map(({ data }) => data.text);
      expect([output.join(''), job.last_check.output]).toEqual(['[[masked]]\n', '[]\n']);
    });

    test('gives the events so far, and the job as it stands when a wait runs out', async () => {
      const job = await start([HANG]);
      const { id: last } = await reach(job, 'text.delta');
      expect((await eventsOf(job, { follow: false })).at(-1)?.id).toBe(last);
      expect(await eventsOf(job, { follow: false, after: last })).toEqual([]);
      await expectRefusal(eventsOf(job, { after: 99 }), { code: 'invalid_request' });
      expect((await errand.jobs.wait(job.id, { seconds: 0.05 })).status).toBe('running');
      await errand.jobs.cancel(job.id);
    });

    test("gives a checked result, after the check's failure has gone to the model", async () => {
      const file = newName();
      const job = await run(
        [call('submit_result', { n: 1 }), sh(`touch ${file}`), call('submit_result', { n: 2 })],
        {
          check: { command: `test -e ${file}` },
          result_schema: { type: 'object', properties: { n: { type: 'integer' } } },
        },
      );
      expect(job).toMatchObject({
        status: 'completed',
        result: { n: 2 },
        last_check: { attempt: 2, exit_code: 0 },
      });
    });

    test("fails at its agent's limit, with the cause", async () => {
      expect(await run([sh('echo 1'), sh('echo 2'), DONE], { agent: 'brief' })).toMatchObject({
        status: 'failed',
        output: null,
        error: { code: 'step_limit' },
      });
    });

    test.each([
      [{ prompt: ' ' }, 'prompt'],
      [{ promt: 'Hello.' }, 'promt'],
      [{ agent: 'nobody' }, 'agent'],
      [{ agent: 'brief', limits: { steps: 3 } }, 'limits.steps'],
      [{ caller_tools: [{ ...CALLER_TOOL, name: 'sh' }] }, 'caller_tools[0].name'],
      [{ result_schema: { type: 'no such type' } }, 'result_schema'],
    ])('is refused for %j, by the field', (fields, param) =>
      expectRefusal(start([DONE], fields), { code: 'invalid_request', param }),
    );

    test('is made once for an idempotency key', async () => {
      const request = { prompt: stack.model.play(DONE).prompt, session: newName() };
      const options = { idempotencyKey: newName() };
      const { id } = await errand.jobs.create(request, options);
      expect((await errand.jobs.create({ ...request, dry_run: false }, options)).id).toBe(id);
      await expectRefusal(errand.jobs.create({ ...request, prompt: 'Other.' }, options), {
        code: 'conflict',
        param: 'Idempotency-Key',
      });
    });

    test('that does not exist is not found by any method', async () => {
      const id = 'job_none';
      for (const attempt of [
        () => errand.jobs.get(id),
        () => errand.jobs.wait(id),
        () => eventsOf({ id }),
        () => errand.jobs.cancel(id),
        () => errand.jobs.answer(id, 'act_1', { decision: 'allow' }),
      ]) {
        await expectRefusal(attempt(), { code: 'not_found' });
      }
    });

    test('is listed newest first, by session, status and page', async () => {
      const session = newName();
      const first = await run([DONE], { session });
      const second = await run([DONE], { session });
      const third = await start([HANG], { session });
      await reach(third, 'text.delta');
      const ids = async (filter) =>
        (await collect(errand.jobs.list({ session, ...filter }))).map(({ id }) => id);
      expect(await ids({})).toEqual([third.id, second.id, first.id]);
      expect(await ids({ status: 'completed' })).toEqual([second.id, first.id]);
      expect(await ids({ limit: 1, after: third.id })).toEqual([second.id]);
      await errand.jobs.cancel(third.id);
    });

    test('is found by its statuses, agent, last model, metadata and time', async () => {
      const metadata = { 'a b': newName() };
      const check = { command: 'false' };
      const plain = await run([DONE], { metadata: { ...metadata, more: '' }, agent: 'brief' });
      const limits = { fix_attempts: 1 };
      const escalated = await run([DONE], { metadata, check, limits, escalate: ['second'] });
      const ids = async (filter) =>
        (await collect(errand.jobs.list({ metadata, ...filter }))).map(({ id }) => id);
      expect(await ids({ status: ['failed', 'completed'] })).toEqual([escalated.id, plain.id]);
      expect(await ids({ model: 'second' })).toEqual([escalated.id]);
      expect(await ids({ created_after: plain.created_at })).toEqual([escalated.id]);
      for (const filter of [
        { agent: 'brief' },
        { model: plain.model },
        { metadata: plain.metadata },
        { created_before: escalated.created_at },
      ])
        expect(await ids(filter)).toEqual([plain.id]);
      await expectRefusal(ids({ created_after: 'now' }), { param: 'created_after' });
    });

    test('is in the feed at each change of status, for a reader that resumes too', async () => {
      const stop = new AbortController();
      const openFeed = (from) =>
        errand.jobs.feed({ after: from, signal: stop.signal })[Symbol.asyncIterator]();
      const live = openFeed();
      const { value: ready } = await live.next();
      expect(ready.type).toBe('ready');
      const { id } = await start([sh('true'), DONE], { approvals: ASK });
      async function nextOfJob(feed) {
        for (;;) {
          const { value } = await feed.next();
          if (value.job.id === id) return value;
        }
      }
      const seen = [await nextOfJob(live), await nextOfJob(live), await nextOfJob(live)];
      await errand.jobs.answer(id, seen[2].job.actions[0].id, { decision: 'allow' });
      while (seen.at(-1).job.status !== 'completed') seen.push(await nextOfJob(live));
      expect(seen.map(({ job }) => job.status).join()).toMatch(
        /^queued,running,waiting,(queued,)?running,completed$/,
      );
      expect(seen.at(-1).job).toEqual(await errand.jobs.get(id));

      const [late, lost] = [openFeed(seen[0].id), openFeed('1-1')];
      const job = { status: 'running', output: null, ended_at: null };
      expect(await nextOfJob(late)).toMatchObject({ id: seen[1].id, job });
      expect((await lost.next()).value.type).toBe('reset');
      const ends = [live, late, lost].map((feed) =>
        collect({ [Symbol.asyncIterator]: () => feed }),
      );
      stop.abort(new Error('Enough.'));
      await Promise.all(ends.map((end) => expect(end).rejects.toThrow('Enough.')));
    });

    test("is warned if it names no agent, and the session's last job did", async () => {
      const session = newName();
      const warned = [];
      for (const agent of ['brief', undefined, undefined, 'brief', 'default']) {
        const events = await eventsOf(await start([DONE], { session, agent }));
        warned.push(ofType(events, 'warning').some(({ data }) => data.code === 'agent_changed'));
      }
      expect(warned).toEqual([false, true, false, false, false]);
    });
  });

  describe('an action', () => {
    test.each([
      ['allow', 'ok'],
      ['reject', 'denied'],
    ])('that is answered with %s is settled once', async (decision, status) => {
      const { id } = await start([sh('true'), DONE], { approvals: ASK });
      const { actions, ...waiting } = await errand.jobs.wait(id);
      expect(waiting.status).toBe('waiting');
      expect(actions).toMatchObject([{ type: 'approval', name: 'sh', arguments: { cmd: 'true' } }]);
      const answer = (body) => errand.jobs.answer(id, actions[0].id, body);
      await expectRefusal(answer({ output: 'x' }), { code: 'invalid_request', param: 'decision' });
      await expectRefusal(errand.jobs.answer(id, 'act_none', { decision }), { code: 'not_found' });

      expect((await answer({ decision, answer_id: 'mine' })).actions).toEqual([]);
      await expectRefusal(answer({ decision }), { code: 'conflict' });
      const events = await eventsOf({ id });
      expect(types(events).slice(4, 8)).toEqual([
        'action.required',
        'job.waiting',
        'action.resolved',
        'job.resumed',
      ]);
      expect(ofType(events, 'action.resolved')[0]?.data.answer_id).toBe('mine');
      expect(ofType(events, 'tool.ended')[0]?.data.status).toBe(status);
    });

    test.each([
      ['allow_always', 'ok'],
      ['never', 'denied'],
    ])(
      'answered with %s settles its like, in the reply and the session',
      async (decision, status) => {
        const fields = { approvals: ASK, session: newName() };
        const first = await start([sh('echo 1', 'echo 2'), DONE], fields);
        const { actions } = await errand.jobs.wait(first.id);
        expect(actions).toHaveLength(2);
        expect((await errand.jobs.answer(first.id, actions[0].id, { decision })).actions).toEqual(
          [],
        );
        const second = await start([sh('echo 3'), DONE], fields);
        expect((await errand.jobs.wait(second.id)).status).toBe('completed');
        const events = [...(await eventsOf(first)), ...(await eventsOf(second))];
        expect(ofType(events, 'tool.ended').map(({ data }) => data.status)).toEqual(
          Array(3).fill(status),
        );
      },
    );

    test("of a caller's tool takes its output to the model", async () => {
      const scenario = stack.model.play(call('look_up'), DONE);
      const { id } = await errand.jobs.create({
        prompt: scenario.prompt,
        session: newName(),
        caller_tools: [CALLER_TOOL],
      });
      const { job } = await followJob(errand.jobs, id, { ask: async () => ({ output: 'Found.' }) });
      expect(job.status).toBe('completed');
      expect(scenario.requests[1]?.messages.at(-1)).toMatchObject({ content: 'Found.' });
    });

    test('that nobody answers expires, and the job goes on', async () => {
      const job = await run([sh('true'), DONE], {
        approvals: ASK,
        limits: { action_seconds: 0.2 },
      });
      expect(job.status).toBe('completed');
      const transcript = new Transcript();
      const items = (await collect(errand.jobs.events(job.id))).flatMap((event) =>
        transcript.add(event),
      );
      expect(items.findLast(({ type }) => type === 'call')).toMatchObject({
        call: { status: 'denied', details: { fault: 'expired' } },
      });
    });
  });

  describe('a cancel', () => {
    test('ends a running, a waiting and a queued job, and leaves an ended one', async () => {
      const running = await start([HANG]);
      const queued = await start([DONE], { session: running.session });
      const waiting = await start([sh('true')], { approvals: ASK });
      await Promise.all([reach(running, 'text.delta'), reach(waiting, 'job.waiting')]);
      for (const job of [queued, waiting, running]) {
        await errand.jobs.cancel(job.id);
        expect(await ended(job)).toMatchObject({ status: 'cancelled', actions: [] });
      }
      expect(types(await eventsOf(queued))).toEqual(['job.queued', 'job.cancelled']);
      const completed = await run([DONE]);
      expect(await errand.jobs.cancel(completed.id)).toEqual(completed);
    });

    test("keeps the job's prompt from being taken for the next one", async () => {
      const session = newName();
      const cancelled = await start([HANG], { session });
      await reach(cancelled, 'text.delta');
      await errand.jobs.cancel(cancelled.id);
      const { prompt, requests } = stack.model.play(DONE);
      await ended(await errand.jobs.create({ prompt, session }));
      expect(requests[0]?.messages.at(-1)).toEqual({ role: 'user', content: prompt });
    });

    test('is not what an aborted signal does: it throws its reason, and the job goes on', async () => {
      const hold = gate();
      const job = await start([after(hold)]);
      const { id: last } = await reach(job, 'step.started');
      const leave = new AbortController();
      const { signal } = leave;
      const readers = Promise.allSettled([
        errand.jobs.wait(job.id, { signal }),
        eventsOf(job, { after: last, signal }),
      ]);
      await errand.jobs.get(job.id);
      const reason = new Error('The caller has left.');
      const soFar = eventsOf(job, { follow: false, signal });
      leave.abort(reason);
      await expect(soFar).rejects.toBe(reason);
      expect((await readers).map((reader) => reader.reason)).toEqual([reason, reason]);
      await expect(start([DONE], {}, { signal })).rejects.toBe(reason);
      await expect(collect(errand.sessions.list({ signal }))).rejects.toBe(reason);
      hold.open();
      expect((await ended(job)).status).toBe('completed');
    });
  });

  describe('a session', () => {
    test('is made once, listed newest first, and gone when deleted', async () => {
      const older = await errand.sessions.create({ name: newName() });
      const newer = await errand.sessions.create();
      expect(await errand.sessions.get(older.name)).toEqual(older);
      const names = (await collect(errand.sessions.list())).map((session) => session.name);
      expect(names.slice(0, 2)).toEqual([newer.name, older.name]);
      await expectRefusal(errand.sessions.create({ name: older.name }), { code: 'conflict' });
      await expectRefusal(errand.sessions.create({ name: '../up' }), { param: 'name' });

      const job = await start([HANG], { session: older.name });
      await reach(job, 'text.delta');
      expect((await errand.sessions.get(older.name)).active_job).toBe(job.id);
      await errand.sessions.delete(older.name);
      await expectRefusal(errand.sessions.get(older.name), { code: 'not_found' });
      expect((await ended(job)).status).toBe('cancelled');
    });

    test('runs its jobs in order, or refuses or interrupts as if_busy says', async () => {
      const session = newName();
      const first = await start([HANG], { session });
      const second = await start([DONE], { session });
      await reach(first, 'text.delta');
      expect((await errand.jobs.get(second.id)).status).toBe('queued');
      await expectRefusal(start([DONE], { session, if_busy: 'reject' }), {
        code: 'conflict',
        param: 'session',
      });
      const third = await run([DONE], { session, if_busy: 'interrupt' });
      const statuses = await Promise.all([first, second, third].map(ended));
      expect(statuses.map(({ status }) => status)).toEqual(['cancelled', 'cancelled', 'completed']);
    });

    test('keeps its conversation from other sessions, and distils it on request', async () => {
      const first = await run([sh('echo one'), { text: 'First.' }]);
      const { session } = first;
      const [same, other] = [stack.model.play(DONE), stack.model.play(DONE)];
      await ended(await errand.jobs.create({ prompt: same.prompt, session }));
      await ended(await errand.jobs.create({ prompt: other.prompt, session: newName() }));
      expect(JSON.stringify(same.requests)).toContain('First.');
      expect(JSON.stringify(other.requests)).not.toContain('First.');

      expect(
        await collect(errand.sessions.messages(session, { after: 'msg_5', limit: 2 })),
      ).toEqual([
        { id: 'msg_4', job: first.id, role: 'assistant', text: 'First.' },
        expect.objectContaining({ id: 'msg_3', role: 'tool' }),
      ]);
      expect((await errand.sessions.memory(session)).recent).toMatchObject([{ toolName: 'sh' }]);
      await errand.sessions.distill(session);
      const { summary, summary_status } = await until(async () => {
        const memory = await errand.sessions.memory(session);
        return memory.summary_status !== 'updating' && memory;
      });
      expect(summary_status).toBe('current');
      expect(summary.decisions).toEqual(['Noted.']);
    });

    test('is listed by its title, gives its images back, and can be cleared', async () => {
      const { sessions, files } = errand;
      const [session, path] = [newName(), newName()];
      await sessions.create({ name: session, title: 'Été 🌞' });
      await sessions.create();
      const listTitled = () => collect(sessions.list({ titled: true }));
      expect(await listTitled()).toMatchObject([{ name: session, title: 'Été 🌞' }]);

      await files.write(session, path, 'kept');
      const images = [`data:image/gif;base64,${btoa('GIF89a')}`];
      const job = await start([sh('true'), { text: 'First.' }], {
        session,
        images,
        approvals: { sh: 'ask' },
      });
      const { actions } = await errand.jobs.wait(job.id);
      await expect(sessions.clear(session)).rejects.toMatchObject({ code: 'conflict' });
      await errand.jobs.answer(job.id, actions[0].id, { decision: 'allow' });
      await ended(job);
      expect((await collect(sessions.messages(session))).at(-1).images).toEqual(images);

      expect((await sessions.clear(session)).cleared_at > job.created_at).toBe(true);
      expect(await sessions.memory(session)).toEqual({
        summary: null,
        summary_status: 'current',
        lessons: [],
        recent: [],
      });
      const next = stack.model.play(DONE);
      await ended(await errand.jobs.create({ prompt: next.prompt, session }));
      expect(JSON.stringify(next.requests)).not.toContain('First.');
      expect(await collect(sessions.messages(session))).toHaveLength(2);
      expect(await files.read(session, path)).toHaveLength(4);
      await sessions.delete(session);
      expect(await listTitled()).toEqual([]);
    });
  });

  describe('a file', () => {
    test('goes up, through a command and down again', async () => {
      const [session, folder] = [newName(), newName()];
      const bytes = Uint8Array.of(0, 255, 13, 10);
      expect(await errand.files.write(session, `${folder}/a é.bin`, bytes)).toMatchObject({
        path: `${folder}/a é.bin`,
        size: 4,
      });
      await run([sh(`cd ${folder} && cat 'a é.bin' b.txt > c`), DONE], {
        session,
        files: [{ path: `${folder}/b.txt`, content: 'b' }],
      });
      expect([...(await errand.files.read(session, `${folder}/c`))]).toEqual([...bytes, 98]);

      await errand.files.delete(session, `${folder}/b.txt`);
      const listed = await collect(errand.files.list(session, { after: `${folder}/a`, limit: 2 }));
      expect(listed.map(({ path }) => path)).toEqual([`${folder}/a é.bin`, `${folder}/c`]);
    });

    test('is listed by prefix with its media type, and comes in a zip', async () => {
      const [session, top] = [newName(), newName()];
      const paths = ['out/a/é.csv', 'out/b.ts', 'out/zip', 'outer.png', 'z'];
      for (const path of paths) await errand.files.write(session, `${top}/${path}`, path);
      const list = async (prefix, last) =>
        (await collect(errand.files.list(session, { prefix, after: last }))).map(
          ({ path, media_type }) => `${path.slice(top.length + 1)} ${media_type}`,
        );
      expect(await list(`${top}/out`)).toEqual([
        'out/a/é.csv text/csv',
        'out/b.ts text/plain',
        'out/zip application/octet-stream',
        'outer.png image/png',
      ]);
      expect(await list(`./${top}/out/`, `${top}/out/b.ts`)).toHaveLength(1);
      expect(await list(`${top}/z/`)).toEqual([]);
      const browse = async (prefix, last) =>
        (await collect(errand.files.list(session, { prefix, after: last, shallow: true }))).map(
          ({ path }) => path.slice(top.length + 1),
        );
      expect(await browse(`${top}/`)).toEqual(['out/', 'outer.png', 'z']);
      expect(await browse(`${top}/`, `${top}/out/`)).toEqual(['outer.png', 'z']);
      expect(await browse(`${top}/out/`)).toEqual(['out/a/', 'out/b.ts', 'out/zip']);

      const archive = (prefix) => collect(errand.files.archive(session, { prefix }));
      expect(await unzip(Buffer.concat(await archive(`${top}/out/`)))).toEqual(
        paths.slice(0, 3).map((path) => [`${top}/${path}`, path]),
      );
      expect(await unzip(Buffer.concat(await archive(`${top}/none`)))).toEqual([]);
      await errand.files.write(session, `${top}/..\\up`, '');
      for (const prefix of [top, '../', '/etc'])
        await expectRefusal(archive(prefix), { code: 'invalid_request', param: 'prefix' });
    });

    test('may be text, a blob, a stream or empty', async () => {
      const [session, path] = [newName(), newName()];
      const stream = async function* () {
        yield* [Buffer.from('é'), Buffer.from('!')];
      };
      for (const [content, expected] of [
        ['é', 'é'],
        [new Blob(['blob']), 'blob'],
        [stream(), 'é!'],
        ['', ''],
      ]) {
        await errand.files.write(session, path, content);
        expect(text(Buffer.concat(await collect(errand.files.stream(session, path))))).toBe(
          expected,
        );
      }
    });

    test('that is missing, or outside the workspace, is refused', async () => {
      const { name: session } = await errand.sessions.create();
      await errand.files.write(session, newName(), 'Makes the workspace.');
      await expectRefusal(errand.files.read(session, 'none'), { code: 'not_found', param: 'path' });
      await expectRefusal(errand.files.read(newName(), 'none'), { code: 'not_found' });
      await expect(errand.files.write(session, '../up', 'x')).rejects.toThrow('".."');
    });
  });

  test('describes an agent and its own configuration', async () => {
    expect(await errand.agent('brief')).toMatchObject({
      description: 'Short.',
      limits: { steps: 2 },
      tools: expect.arrayContaining([expect.objectContaining({ name: 'sh', kind: 'execute' })]),
    });
    await expectRefusal(errand.agent('nobody'), { code: 'not_found' });
    expect(await errand.config()).toMatchObject({
      providers: [{ name: 'default', origin: new URL(stack.model.url).origin }],
      models: expect.arrayContaining([expect.objectContaining({ name: 'second' })]),
    });
  });

  test("adds up a session's tokens, also of a job that has been deleted", async () => {
    const { name: session, usage } = await errand.sessions.create({ distill: false });
    expect(usage).toMatchObject({ input_tokens: 0, output_tokens: 0 });
    await errand.jobs.delete((await run([DONE], { session })).id);
    await run([{ ...DONE, tokens: { input: 50, cacheRead: 20, output: 5 } }], { session });
    const readUsage = async () => (await errand.sessions.get(session)).usage;
    expect(await readUsage()).toEqual({
      input_tokens: 150,
      cached_input_tokens: 20,
      output_tokens: 15,
      usd: null,
    });
    await errand.sessions.distill(session);
    await until(async () => (await readUsage()).output_tokens === 25);
  });

  test('lists its agents and models by name', async () => {
    expect(await collect(errand.agents())).toEqual([
      { name: 'brief', description: 'Short.', model: null },
      expect.objectContaining({ name: 'default' }),
    ]);
    expect(await collect(errand.agents({ after: 'brief' }))).toHaveLength(1);
    expect(await collect(errand.models())).toContainEqual({ name: 'second', provider: 'default' });
  });
});

describe.each([SERVICE, CLIENT])('$name', ({ open }) => {
  test('keeps a patch, and counts usage', async () => {
    const errand = await open(stack, url);
    const { prompt } = stack.model.play(sh('echo new > a.txt'), DONE);
    const { id } = await errand.jobs.create({ prompt, track_changes: true });
    await errand.jobs.wait(id);
    expect(text(await errand.jobs.diff(id))).toContain('+new\n');
    expect((await collect(errand.usage()))[0]?.output_tokens).toBeGreaterThan(0);
    await expectRefusal(collect(errand.usage({ from: 'May' })), { param: 'from' });
  });

  test("gives a patch by path, and a live job's so far", async () => {
    const errand = await open(stack, url);
    const { prompt } = stack.model.play(sh('echo 1 > a; echo 2 > b'), call('write_file'), DONE);
    const approvals = { write_file: 'ask' };
    const { id } = await errand.jobs.create({ prompt, track_changes: true, approvals });
    await errand.jobs.wait(id);
    const added = async (options) => text(await errand.jobs.diff(id, options)).match(/^\+\d/gm);
    await expectRefusal(added(), { code: 'conflict' });
    expect(await added({ live: true })).toEqual(['+1', '+2']);
    expect(await added({ live: true, path: 'b' })).toEqual(['+2']);

    await errand.jobs.cancel(id);
    await errand.jobs.wait(id, { until: 'ended' });
    expect(await added({ live: true, path: 'a' })).toEqual(['+1']);
    expect(await added({ path: 'none' })).toBeNull();
    await expectRefusal(added({ path: '../a' }), { param: 'path' });
  });

  test('a schedule makes jobs until it is paused, and is changed, listed and deleted', async () => {
    const { schedules, jobs } = await open(stack, url);
    const { prompt } = stack.model.play(sh('test "$TOKEN" = hidden-value'), DONE);
    const name = newName();
    const request = { name, cron: '* * * * * *', job: { prompt, env: { TOKEN: 'hidden-value' } } };
    const options = { idempotencyKey: name };
    const { created_at } = await schedules.create(request, options);
    expect(await schedules.create(request, options)).toMatchObject({ created_at });
    await expectRefusal(schedules.create(request), { code: 'conflict', param: 'name' });
    await expectRefusal(schedules.create({ ...request, name: 'b' }, options), { code: 'conflict' });

    const id = await until(async () => (await schedules.get(name)).last_job);
    const paused = await schedules.update(name, { paused: true, timezone: 'Asia/Tokyo' });
    expect(paused).toMatchObject({ next_at: null, secrets: ['env.TOKEN'], if_running: 'skip' });
    expect(paused.job).toEqual({ prompt });
    const events = await collect(jobs.events(id));
    expect(ofType(events, 'tool.ended')[0].data.status).toBe('ok');
    expect(events.at(-1).data).toMatchObject({ status: 'completed', schedule: name });

    const once = { idempotencyKey: newName() };
    const extra = await schedules.run(name, once);
    expect(await schedules.run(name, once)).toMatchObject({ id: extra.id, prompt, schedule: null });
    const [used] = ofType(await collect(jobs.events(extra.id)), 'tool.ended');
    expect(used.data.status).toBe('ok');
    expect(await schedules.get(name)).toEqual(paused);

    const resumed = await schedules.update(name, { paused: false, cron: '0 9 1 1 *' });
    expect(resumed.next_at).toMatch(/-01-01T00:00:00.000Z$/);
    expect(await collect(schedules.list())).toEqual([resumed]);
    await expectRefusal(schedules.update(name, { cron: 'daily' }), { param: 'cron' });
    await schedules.delete(name);
    await expectRefusal(schedules.get(name), { code: 'not_found' });
  });

  test('a job starts at its time, and shows that and its priority', async () => {
    const { jobs } = await open(stack, url);
    const start_at = new Date(Date.now() + 300).toISOString();
    const { id } = await jobs.create({ prompt: 'Hello.', start_at, priority: 3 });
    const job = await jobs.wait(id);
    expect(job).toMatchObject({ status: 'completed', start_at, priority: 3 });
    expect(job.started_at >= start_at).toBe(true);
  });

  test("a copy has its source's environment, home and memory, but no standing answers", async () => {
    const { jobs, sessions, files } = await open(stack, url);
    const [base, copy] = [newName(), newName()];
    async function runAllowed(command, fields) {
      const { prompt } = stack.model.play(sh(command), DONE);
      const { id } = await jobs.create({ prompt, approvals: ASK, ...fields });
      const { actions } = await jobs.wait(id);
      await expectRefusal(sessions.create({ from_session: fields.session }), { code: 'conflict' });
      await jobs.answer(id, actions[0].id, { decision: 'allow_always' });
      await jobs.wait(id, { until: 'ended' });
    }
    const install = String.raw`python3 -m venv --without-pip .venv && echo home > ~/note &&
      printf '#!%s\nprint("tool")' "$PWD/.venv/bin/python" > .venv/bin/tool && chmod +x .venv/bin/tool`;
    await runAllowed(`${install} && echo base > log`, { session: base });
    await runAllowed('{ .venv/bin/tool; cat ~/note; } >> log', {
      session: copy,
      from_session: base,
    });

    expect(text(await files.read(copy, 'log'))).toBe('base\ntool\nhome\n');
    expect(text(await files.read(base, 'log'))).toBe('base\n');
    const count = async (name) => (await collect(sessions.messages(name))).length;
    expect([await count(base), await count(copy)]).toEqual([4, 8]);
    const again = jobs.create({ prompt: 'Hello.', session: copy, from_session: base });
    await expectRefusal(again, { code: 'conflict', param: 'from_session' });
  });
});

// These only create a job and wait for it, which the client does through the service.
describe('a repository', () => {
  test('pushes, and names the commit', async () => {
    const errand = await CLIENT.open(stack, url);
    const server = await startGitServer({ 'a.txt': 'old\n' });
    const { prompt } = stack.model.play(sh('echo new > a.txt'), DONE);
    const { id } = await errand.jobs.create({
      prompt,
      repo: { url: server.url },
      push: { branch: 'fix' },
    });
    const { pushed } = await errand.jobs.wait(id);
    const commit = git(server.folder, ['rev-parse', 'fix']);
    expect(pushed).toEqual({ branch: 'fix', commit, pull_request_url: null });
  });

  test('clones to a depth, checks the patch alone, and takes in new commits', async () => {
    const errand = await CLIENT.open(stack, url);
    const server = await startGitServer({ '.gitignore': 'local\n', 'tests/old': '' });
    const session = newName();
    async function run(turn, repo, check) {
      const { prompt } = stack.model.play(turn, DONE);
      const request = { prompt, session, repo: { url: server.url, ...repo }, check };
      return errand.jobs.wait((await errand.jobs.create(request)).id);
    }
    server.commit({});
    const command = 'test ! -e local && git rev-list --count HEAD';
    const check = { command, protect: ['tests/'], allow_new: true, clean: true };
    expect(
      await run(sh('touch local tests/new'), { depth: 2, submodules: true }, check),
    ).toMatchObject({
      last_check: { passed: true, output: '2\n' },
      changes: [{ path: 'tests/new', change: 'added' }],
    });

    const commit = server.commit({ 'tests/reviewed': '' });
    expect(await run(DONE, { sync: true }, { command: 'ls tests' })).toMatchObject({
      repo: { commit },
      last_check: { output: 'new\nold\nreviewed\n' },
    });
  });
});

test('a local folder refuses by name what it cannot do', async () => {
  const errand = await LOCAL.open(stack, url);
  const start = (fields) => errand.jobs.create({ prompt: 'Hello.', ...fields });
  const { id } = await errand.jobs.wait((await start({})).id);
  for (const [param, attempt] of Object.entries({
    diff: () => errand.jobs.diff(id),
    usage: () => collect(errand.usage()),
    schedules: () => collect(errand.schedules.list()),
    start_at: () => start({ start_at: new Date().toISOString() }),
    from_session: () => start({ from_session: 'local' }),
    'check.clean': () => start({ check: { command: 'true', clean: true } }),
    track_changes: () => start({ track_changes: true }),
    repo: () => start({ repo: { url: 'https://example.invalid/a.git' } }),
    push: () => start({ push: { branch: 'fix' } }),
    webhook: () => start({ webhook: 'https://example.invalid/hook' }),
  })) {
    await expectRefusal(attempt(), { code: 'unsupported', param });
  }
});
