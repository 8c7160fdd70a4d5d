import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { Agent, Client } from '#client';
import { cleanUp, gate, onCleanup, PROJECT, scratchFolder, until } from './support/basics.js';
import { collect } from './support/client.js';
import { startFlakyProxy } from './support/flaky-proxy.js';
import { folderWith } from './support/folder.js';
import { after, call as use, DONE, HANG, sh } from './support/model.js';
import { INTERACTIVE, Process } from './support/process.js';
import { SECRET, Stack } from './support/stack.js';

let stack;
let api;
let client;

const ASK = { approvals: { sh: 'ask' } };
const play = (...turns) => stack.model.play(...turns).prompt;
const caught = (promise) => promise.catch((error) => error);

beforeAll(async () => {
  stack = await Stack.open();
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/lead.yaml'), 'tools: [delegate, sh]');
  ({ client: api } = await stack.serve());
  client = new Client({ url: api.url, key: SECRET });
});
afterAll(cleanUp);

describe('the jobs client', () => {
  test('makes one job and tells its whole story, though answers are lost and streams break', async () => {
    const { url, cuts } = await startFlakyProxy(api.url);
    const seen = [];
    const asked = [];
    const job = await new Client({ url, key: SECRET }).jobs.run(
      { prompt: play(sh('echo a >> f', 'echo b >> f'), DONE), session: 'flaky', ...ASK },
      {
        onEvent: (event) => seen.push(event),
        onApproval({ arguments: { cmd } }) {
          asked.push(cmd);
          return cmd.includes('a') ? 'allow' : { decision: 'reject', reason: 'Not b.' };
        },
      },
    );
    expect(job).toMatchObject({ status: 'completed', output: 'Done.' });
    expect(seen).toEqual(await api.events(job.id));
    expect(JSON.stringify(seen)).toContain('Reason: Not b.');
    expect(asked).toEqual(['echo a >> f', 'echo b >> f']);
    expect(await client.files.readText('flaky', 'f')).toBe('a\n');
    expect(await collect(client.jobs.list({ session: 'flaky' }))).toEqual([job]);
    expect(cuts.length).toBeGreaterThan(8);
    expect(await collect(client.jobs.events(job.id, { after: seen.length }))).toEqual([]);
  });

  test('gives a link to the events, and the bill', async () => {
    const { id } = await client.jobs.run({ prompt: 'Hello.' });
    const { events_url } = await client.jobs.token(id);
    expect(await (await fetch(events_url)).text()).toContain('job.completed');
    const bill = await collect(client.usage());
    expect(bill).toEqual((await api.get('/v1/usage')).body.data);
    expect(bill[0].model).toBe('scripted');
    expect(await collect(client.usage({ from: '2001-01-01', to: '2001-01-02' }))).toEqual([]);
  });

  test('withdraws a question that someone else has answered', async () => {
    const { id } = await client.jobs.create({ prompt: play(sh('true', 'false'), DONE), ...ASK });
    const signals = [];
    const job = await client.jobs.follow(id, {
      async onApproval(action, { signal }) {
        signals.push(signal);
        await client.jobs.answer(id, action.id, { decision: 'allow' });
        return new Promise(() => undefined);
      },
    });
    expect(job.status).toBe('completed');
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  test("asks about a child's calls, and answers them at the child", async () => {
    const delegate = use('delegate', { prompt: play(sh('echo hi > f', 'rm f'), DONE) });
    const asked = [];
    const seen = [];
    const job = await client.jobs.run(
      { prompt: play(delegate, DONE), agent: 'lead', ...ASK },
      {
        onEvent: (event) => seen.push(event),
        onApproval: (action) => (asked.push(action) === 1 ? 'allow' : 'reject'),
      },
    );
    expect(asked.map((action) => action.arguments.cmd)).toEqual(['echo hi > f', 'rm f']);
    expect((await client.jobs.get(asked[0].job)).parent).toBe(job.id);
    expect(await client.files.readText(job.session, 'f')).toBe('hi\n');
    expect(seen).toEqual(await api.events(job.id));
  });

  test('gives only the events so far if it is not to follow', async () => {
    const { id } = await client.jobs.create({ prompt: play(sh('true'), DONE), ...ASK });
    await client.jobs.wait(id);
    const soFar = await collect(client.jobs.events(id, { follow: false }));
    expect(soFar.at(-1).type).toBe('job.waiting');
    expect(await collect(client.jobs.events(id, { after: soFar.length, follow: false }))).toEqual(
      [],
    );
    await client.jobs.cancel(id);
  });

  test('waits for a time, for a question, or for the end', async () => {
    const go = gate();
    const { id } = await client.jobs.create({ prompt: play(after(go, sh('true')), DONE), ...ASK });
    expect((await client.jobs.wait(id, { seconds: 0.05 })).ended_at).toBeNull();
    go.open();
    const { actions } = await client.jobs.wait(id);
    const ended = client.jobs.wait(id, { until: 'ended' });
    await client.jobs.answer(id, actions[0].id, { decision: 'allow' });
    expect((await ended).status).toBe('completed');
  });

  test('an abort cancels a job that was run, and only leaves one that was followed', async () => {
    const leaving = () => {
      const controller = new AbortController();
      const onEvent = ({ type, job }) => type === 'text.delta' && controller.abort(job);
      return { signal: controller.signal, onEvent };
    };
    const { id } = await client.jobs.create({ prompt: play(HANG) });
    await expect(client.jobs.follow(id, leaving())).rejects.toBe(id);
    const ran = await caught(client.jobs.run({ prompt: play(HANG) }, leaving()));
    expect((await client.jobs.wait(ran)).status).toBe('cancelled');
    expect((await client.jobs.get(id)).status).toBe('running');
    await client.jobs.cancel(id);
  });

  test('keeps sessions and their files, and reads lists of many pages', async () => {
    const { sessions, files } = client;
    const session = await sessions.create({ name: 'kept', distill: false });
    expect(await sessions.get('kept')).toEqual(session);
    expect(await collect(sessions.list({ limit: 1 }))).toEqual([session]);

    const path = 'a b/é%2F?#.bin';
    const bytes = Buffer.from([0, 255, 13, 10]);
    expect(await files.write('kept', path, bytes)).toMatchObject({ path, size: 4 });
    expect(await files.read('kept', path)).toEqual(bytes);
    await files.write('kept', path, Readable.from([bytes, bytes]));
    expect(await buffer(files.stream('kept', path))).toEqual(Buffer.concat([bytes, bytes]));
    await files.delete('kept', path);

    const prompt = play(sh('touch $(seq 100 349)'), DONE);
    await client.jobs.run({ prompt, session: 'kept' });
    const names = (await collect(files.list('kept'))).map((file) => Number(file.path));
    expect(names).toEqual(Array.from({ length: 250 }, (_, index) => 100 + index));
    expect(await collect(files.list('kept', { limit: 101 }))).toHaveLength(101);
    expect(await collect(files.list('kept', { after: '348' }))).toMatchObject([{ path: '349' }]);
    expect((await collect(sessions.messages('kept'))).at(-1).text).toBe(prompt);
    await sessions.distill('kept');
    const summary = await until(async () => (await sessions.memory('kept')).summary);
    expect(summary.decisions).toEqual(['Noted.']);

    await sessions.delete('kept');
    await expect(sessions.get('kept')).rejects.toMatchObject({ code: 'not_found', status: 404 });
    expect(await collect(client.agents())).toMatchObject([{ name: 'default' }, { name: 'lead' }]);
    expect(await collect(client.models())).toEqual([{ name: 'scripted', provider: 'default' }]);
  });
});

describe("a caller's tools", () => {
  const tool = (run) => ({ description: 'A tool.', run });
  const results = async ({ id }) =>
    (await api.events(id)).flatMap(({ type, data }) =>
      type === 'tool.ended' ? [[data.status, data.output]] : [],
    );

  test('run once each and in order over a bad connection, and never for an old log', async () => {
    const { url } = await startFlakyProxy(api.url);
    const ran = [];
    const tools = { count: tool(({ n }) => ran.push(n)) };
    const two = { calls: ['a', 'b'].map((n) => ({ name: 'count', arguments: { n } })) };
    const prompt = play(two, use('count', { n: 'c' }), DONE);
    const job = await new Client({ url, key: SECRET }).jobs.run({ prompt }, { tools });
    expect(await results(job)).toEqual([
      ['ok', '1'],
      ['ok', '2'],
      ['ok', '3'],
    ]);

    // A slow reader is still at the request when it could know of the answer.
    const onEvent = () => client.jobs.get(job.id);
    expect(await client.jobs.follow(job.id, { tools, onEvent })).toEqual(job);
    expect(ran).toEqual(['a', 'b', 'c']);
  });

  test('run once for followers that leave, come back and overlap', async () => {
    const go = gate();
    const leaving = new AbortController();
    let runs = 0;
    const tools = {
      slow: tool(() => (runs++, leaving.abort('left'), go.opened.then(() => 'late'))),
    };
    const caller_tools = [{ name: 'slow', description: 'A tool.' }];
    const job = await client.jobs.create({ prompt: play(use('slow'), DONE), caller_tools });
    await expect(client.jobs.follow(job.id, { tools, signal: leaving.signal })).rejects.toBe(
      'left',
    );
    go.open();
    await Promise.all([1, 2].map(() => client.jobs.follow(job.id, { tools })));
    expect([runs, await results(job)]).toEqual([1, [['ok', 'late']]]);
  });

  test('may give text, JSON, nothing, an exception or too much', async () => {
    const tools = {
      text: tool(() => 'é "x"'),
      json: tool(async () => ({ a: [1] })),
      nothing: tool(() => undefined),
      broken: tool(() => Promise.reject(new Error('Broken.'))),
      huge: tool(() => 'x'.repeat(1_000_001)),
    };
    const calls = Object.keys(tools).map((name) => ({ name, arguments: {} }));
    const agent = await Agent.connect({ url: api.url, key: SECRET, tools });
    await agent.complete(play({ calls }, DONE));
    const [job] = await collect(client.jobs.list({ session: agent.sessionId }));
    expect(await results(job)).toEqual([
      ['ok', 'é "x"'],
      ['ok', '{"a":[1]}'],
      ['ok', '(no output)'],
      ['error', 'Broken.'],
      ['error', expect.stringContaining('its result was refused')],
    ]);
  });

  test('examples/ask-a-person asks, and tells the model when the person has left', async () => {
    const ask = (question) => use('ask_person', { question });
    const { prompt, requests } = stack.model.play(ask('Name?\u0007'), ask('Town?'), DONE);
    const example = new Process(
      [process.execPath, join(PROJECT, 'examples/ask-a-person/ask.js'), prompt],
      stack.folder,
      { ERRAND_URL: api.url, ERRAND_API_KEY: SECRET },
      INTERACTIVE,
    );
    await example.prints(/Name/);
    example.pipes.stdin.end('Zoë\r\n');
    expect(await example.outcome()).toEqual({
      code: 0,
      stdout: '? Name?\n? Town?\nDone.\n',
      stderr: '',
    });
    const told = requests[2].messages.filter(({ role }) => role === 'tool');
    expect(told).toMatchObject([
      { content: 'Zoë' },
      { content: expect.stringMatching('has left') },
    ]);
  });
});

const TRANSPORTS = {
  ACP(options) {
    const cwd = folderWith({ 'agent.yaml': 'yolo: false' });
    const env = {
      PATH: process.env.PATH,
      HOME: scratchFolder(),
      ERRAND_MODEL_URL: stack.model.url,
    };
    return Agent.start({ config: join(cwd, 'agent.yaml'), cwd, env, ...options });
  },
  HTTP: (options) => Agent.connect({ url: api.url, key: SECRET, job: ASK, ...options }),
};

describe.each(Object.keys(TRANSPORTS))('an agent over %s', (transport) => {
  let agent;
  let onPermission;

  beforeAll(async () => {
    agent = await TRANSPORTS[transport]({ onPermission: (...args) => onPermission(...args) });
    onCleanup(() => agent.close());
  });
  afterEach(() => agent.reset());

  async function resultsOf(...turns) {
    const events = await collect(agent.stream(play(...turns, DONE)));
    return events.filter(({ type }) => type === 'tool_result').map(({ status }) => status);
  }

  async function expectIdle() {
    expect(await agent.complete(play(DONE))).toMatchObject({
      text: 'Done.',
      stopReason: 'end_turn',
    });
  }

  test('gives thoughts, text, calls, results and the end, in order', async () => {
    const asked = [];
    onPermission = (call) => (asked.push(call), 'allow');
    const events = [];
    const prompt = play((_, stream) => {
      stream.delta({ reasoning_content: 'Hm.' });
      return { text: 'Look.', ...sh('echo hi') };
    }, DONE);
    const result = await agent.complete(prompt, { onEvent: (event) => events.push(event) });

    const usage = { inputTokens: 200, outputTokens: 20, totalTokens: 220 };
    const call = {
      id: 'call_0',
      title: 'sh: echo hi',
      kind: 'execute',
      input: '{"cmd":"echo hi"}',
    };
    expect(result).toEqual({ text: 'Look.Done.', stopReason: 'end_turn', usage });
    expect(asked).toEqual([call]);
    expect(events).toEqual([
      { type: 'thinking', text: 'Hm.' },
      { type: 'text', text: 'Look.' },
      { type: 'tool_call', call },
      {
        type: 'tool_result',
        id: call.id,
        status: 'completed',
        output: expect.stringMatching('hi'),
      },
      { type: 'text', text: 'Done.' },
      { type: 'done', ...result },
    ]);
  });

  test.each([
    ['a refusal', () => 'reject', 'failed'],
    ['an exception', () => Promise.reject(new Error('Broken.')), 'failed'],
    ['no answer', () => undefined, 'failed'],
    ['an option that was not offered', () => ({ option: 'maybe' }), 'failed'],
    ['an option by its id', () => ({ option: 'allow' }), 'completed'],
  ])('takes %s for a permission, and goes on', async (_, answer, status) => {
    onPermission = answer;
    expect(await resultsOf(sh('true'))).toEqual([status]);
  });

  test('keeps a conversation and its standing answers until a reset', async () => {
    onPermission = () => 'allow_always';
    await resultsOf(sh('true'));
    onPermission = () => 'never';
    expect(await resultsOf(sh('true'))).toEqual(['completed']);

    const before = agent.sessionId;
    await agent.reset();
    expect(agent.sessionId).not.toBe(before);
    const { prompt, requests } = stack.model.play(DONE);
    await agent.complete(prompt);
    await agent.complete(prompt);
    expect(requests.map(({ messages }) => messages.length)).toEqual([2, 4]);
    expect(await resultsOf(sh('true'))).toEqual(['failed']);
  });

  test('counts no text twice when a model call starts again', async () => {
    onPermission = () => 'allow';
    const shown = gate();
    let tries = 0;
    const prompt = play({ text: 'First. ', ...sh('true') }, async (_, stream) => {
      if (tries++ > 0) return { text: 'The whole answer.' };
      stream.delta({ content: 'The half' });
      await shown.opened;
      stream.response.destroy();
    });
    let text = '';
    for await (const event of agent.stream(prompt)) {
      if (event.type === 'text') text += event.text;
      if (event.type === 'text_reset') text = event.text;
      if (event.type === 'done') text += `|${event.text}`;
      if (text.endsWith('half')) shown.open();
    }
    expect(text).toBe('First. The whole answer.|First. The whole answer.');
  });

  test('is busy during a turn, which a cancel ends normally with the text so far', async () => {
    const spoke = gate();
    const turn = agent.complete(play(HANG), { onEvent: spoke.open });
    await expect(agent.complete('Another.')).rejects.toMatchObject({ name: 'AgentBusyError' });
    await expect(collect(agent.stream('Another.'))).rejects.toMatchObject({ code: 'busy' });
    await expect(agent.reset()).rejects.toMatchObject({ code: 'busy' });
    await spoke.opened;
    await agent.cancel();
    await expectIdle();
    expect(await turn).toMatchObject({ text: 'Thinking', stopReason: 'cancelled' });
  });

  test('can be cancelled at once, and while it asks', async () => {
    const turn = agent.complete(play(HANG));
    await agent.cancel();
    expect((await turn).stopReason).toBe('cancelled');

    let withdrawn;
    onPermission = (_, { signal }) => ((withdrawn = signal), agent.cancel().then(() => 'allow'));
    expect((await agent.complete(play(sh('true'), DONE))).stopReason).toBe('cancelled');
    expect(withdrawn.aborted).toBe(true);
    await expectIdle();
  });

  test('cancels the turn of a caller who aborts, throws or stops reading', async () => {
    const reason = new Error('Enough.');
    const controller = new AbortController();
    const aborting = { signal: controller.signal, onEvent: () => controller.abort(reason) };
    await expect(agent.complete(play(HANG), aborting)).rejects.toBe(reason);
    await expect(collect(agent.stream('Never sent.', aborting))).rejects.toBe(reason);
    const onEvent = () => controller.signal.throwIfAborted();
    await expect(agent.complete(play(HANG), { onEvent })).rejects.toBe(reason);

    agent.stream('Never read, so never started.');
    const events = agent.stream(play(HANG));
    expect((await events.next()).value).toEqual({ type: 'text', text: 'Thinking' });
    await events.return();
    await expectIdle();
  });

  test.each(['Half', ''])('tells that the reply "%s" was cut off', async (text) => {
    const prompt = play((_, stream) => {
      stream.delta({ content: text }, 'length').response.end('data: [DONE]\n\n');
    });
    expect(await agent.complete(prompt)).toMatchObject({ text, stopReason: 'max_tokens' });
  });

  test('throws why a turn failed, and goes on', async () => {
    const prompt = play(() => Promise.reject(new Error('No such weights.')));
    await expect(agent.complete(prompt)).rejects.toMatchObject({
      code: 'turn_failed',
      message: expect.stringContaining('No such weights.'),
    });
    await expectIdle();
  });

  test('refuses calls with no onPermission, and cancels its turn when it is closed', async () => {
    const other = await TRANSPORTS[transport]({});
    onCleanup(() => other.close());
    const events = [];
    for await (const event of other.stream(play(sh('true'), HANG))) {
      events.push(event);
      if (event.type === 'text') await other[Symbol.asyncDispose]();
    }
    expect(events.slice(1)).toMatchObject([
      { status: 'failed' },
      { text: 'Thinking' },
      { stopReason: 'cancelled' },
    ]);
    await other.close();
    await expect(other.complete('More.')).rejects.toMatchObject({ code: 'closed' });
  });
});
