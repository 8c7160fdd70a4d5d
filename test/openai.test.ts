import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import OpenAI from 'openai';
import { Client } from '#client';
import { cleanUp, gate, until } from './support/basics.js';
import { collect } from './support/client.js';
import { runExample } from './support/examples.js';
import { after, ASIDE, call, DONE, HANG, sh } from './support/model.js';
import { SECRET, Stack } from './support/stack.js';

// OpenAI's own client, unchanged, against a real errand.

let stack;
let url;
let openai;
let errand;

const model = 'default';
const ASK = { approvals: { sh: 'ask' } };
const WEATHER = { name: 'weather', parameters: { type: 'object', properties: { city: {} } } };
const tools = [{ type: 'function', ...WEATHER }];
const chatTools = [{ type: 'function', function: WEATHER }];
const COUNT = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };
const PNG = `data:image/png;base64,${btoa('\x89PNG\r\n\x1a\n0000')}`;
const CSV = { filename: 'a.csv', file_data: `data:text/csv;base64,${btoa('x,y\n')}` };

const connect = (apiKey, options = {}) =>
  new OpenAI({ baseURL: `${url}/openai/v1`, apiKey, maxRetries: 0, ...options });
const play = (...turns) => stack.model.play(...turns).prompt;
const user = (content) => ({ role: 'user', content });
const respond = (input, more = {}) => openai.responses.create({ model, input, ...more });
const chat = (messages, more = {}, options = {}) =>
  openai.chat.completions.create({ model, messages, ...more }, options);
const outputFor = ({ call_id }, output) => ({ type: 'function_call_output', call_id, output });
const inAnHour = () => new Date(Date.now() + 3_600_000).toISOString();
const jobOf = (id) => `job_${id.split(/[_-]/)[1]}`;
const types = ({ output }) => output.map(({ type }) => type);
const said = ({ requests }) =>
  requests
    .at(-1)
    .messages.slice(1)
    .map(({ content }) => content);
/** A session's summary is made in the background, and may come before the prompt. */
const asked = ({ prompt }) => expect.stringContaining(prompt);
const refusal = (status, param, message = /./) => ({
  status,
  error: expect.objectContaining({ param, message: expect.stringMatching(message) }),
});

/** A client whose first answer is lost on its way, after errand has sent all of it. */
function loseFirstAnswer() {
  let count = 0;
  const lossy = async (...request) => {
    const response = await fetch(...request);
    if (count++ > 0) return response;
    await response.text();
    return new Response(null, { status: 502, headers: { 'retry-after-ms': '1' } });
  };
  return connect(SECRET, { fetch: lossy, maxRetries: 1 });
}

beforeAll(async () => {
  const keys = {
    bob: { secrets: ['secret-of-bob'], agents: ['lead'] },
    full: { secrets: ['secret-of-full'], max_queued: 1 },
    spent: { secrets: ['secret-of-spent'], tokens_per_day: 1 },
    slow: { secrets: ['secret-of-slow'], requests_per_minute: 1 },
  };
  stack = await Stack.open({ config: { keys } });
  stack.addAgent('lead', { tools: ['delegate', 'sh'] });
  stack.addAgent('guarded', { ...ASK, approvers: ['bob'] });
  url = (await stack.serve()).client.url;
  openai = connect(SECRET);
  errand = new Client({ url, key: SECRET });
});
afterAll(cleanUp);

test("the docs' example runs", async () => {
  const outcome = await runExample('OpenAI', url, { ERRAND_API_KEY: SECRET });
  expect(outcome).toEqual({ code: 0, stdout: 'Done.\n', stderr: '' });
});

test("the models are the key's agents", async () => {
  expect((await openai.models.list()).data.map(({ id }) => id)).toEqual([
    'default',
    'guarded',
    'lead',
  ]);
  const bob = connect('secret-of-bob');
  expect((await bob.models.list()).data).toEqual([await bob.models.retrieve('lead')]);
  const notFound = { ...refusal(404, 'model', /has: lead$/), code: 'model_not_found' };
  for (const name of ['default', 'gpt-5', 'a/b:c'])
    await expect(bob.responses.create({ model: name, input: 'Hi.' })).rejects.toMatchObject(
      notFound,
    );
});

describe('a response', () => {
  test('streams, and is the same for every later reader', async () => {
    const input = play({ text: 'Let me look.', ...sh('echo hi') }, { text: 'It says hi.' });
    const metadata = { team: 'a' };
    const stream = openai.responses.stream({ model, input, instructions: 'Be brief.', metadata });
    const events = await collect(stream);
    const { id } = await stream.finalResponse();
    const response = await openai.responses.retrieve(id);
    expect(response).toMatchObject({
      ...events.at(-1).response,
      status: 'completed',
      instructions: 'Be brief.',
      metadata,
      output_text: 'Let me look.\n\nIt says hi.',
      output: [
        { type: 'message', phase: 'commentary' },
        { type: 'mcp_call', server_label: 'errand', name: 'sh', output: 'hi\n' },
        { type: 'message', phase: 'final_answer' },
      ],
      errand: { output: 'It says hi.', metadata },
    });
    expect(response.usage.input_tokens).toBe(response.errand.usage.input_tokens);
    expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
    const rest = await openai.responses.retrieve(id, { stream: true, starting_after: 4 });
    expect(await collect(rest)).toEqual(events.slice(5));
  });

  test.each([
    ['previous_response_id', (first) => ({ previous_response_id: first.id, before: [] })],
    ['its history', (first, prompt) => ({ before: [user(prompt), ...first.output] })],
  ])("goes on with the same job when a function's output comes with %s", async (_, link) => {
    const calls = ['Oslo', 'Rome'].map((city) => ({ name: 'weather', arguments: { city } }));
    const scenario = stack.model.play({ calls }, DONE);
    const first = await respond(scenario.prompt, { tools });
    expect(first.status).toBe('completed');
    expect(first.output).toMatchObject(
      calls.map((one) => ({ arguments: JSON.stringify(one.arguments) })),
    );
    const { before, ...more } = link(first, scenario.prompt);
    const answer = (...outputs) => respond([...before, ...outputs], { tools, ...more });
    const [oslo, rome] = [outputFor(first.output[0], 'cold'), outputFor(first.output[1], 'hot')];
    await expect(answer(oslo)).rejects.toMatchObject(refusal(400, 'input', /has no answer to/));

    const second = await answer(oslo, rome);
    expect(second).toMatchObject({ output_text: 'Done.', previous_response_id: first.id });
    expect(second.errand.id).toBe(jobOf(first.id));
    expect(said(scenario).slice(-2)).toEqual(['cold', 'hot']);
    expect(first.usage.input_tokens + second.usage.input_tokens).toBe(
      second.errand.usage.input_tokens,
    );
    expect(await answer(oslo, rome)).toEqual(second);
    await expect(answer(oslo, { ...rome, output: 'wet' })).rejects.toMatchObject(
      refusal(400, 'input', /another answer/),
    );
    expect((await openai.responses.retrieve(first.id)).output).toEqual(first.output);
    const items = await collect(openai.responses.inputItems.list(second.id, { limit: 1 }));
    expect(items).toMatchObject([rome, oslo]);
  });

  test("passes on a user's message that comes with an output", async () => {
    const scenario = stack.model.play(call('weather'), DONE);
    const first = await respond(scenario.prompt, { tools });
    const input = [outputFor(first.output[0], 'cold'), user(`${ASIDE} in Celsius.`)];
    const second = await respond(input);
    expect(said(scenario).at(-1)).toContain('in Celsius.');
    expect((await respond(input)).id).toBe(second.id);
  });

  test('hands the session to a new job if an output comes with other terms', async () => {
    const first = await respond(play(call('weather')), { tools, instructions: 'Sort requests.' });
    const next = stack.model.play(DONE);
    const input = [outputFor(first.output[0], next.prompt)];
    const second = await respond(input, { instructions: 'Tell the weather.' });
    expect(next.requests[0].messages[0].content).toContain('Tell the weather.');
    expect(await errand.jobs.get(jobOf(first.id))).toMatchObject({
      status: 'cancelled',
      session: second.errand.session,
    });
  });

  test("asks for each approval, a child's too", async () => {
    // As the Agents SDK does, this sends the conversation again, whose first message is not new.
    const decide = ({ output }, approve) => {
      const answer = {
        type: 'mcp_approval_response',
        approval_request_id: output.at(-1).id,
        approve,
      };
      return respond([user(play({ text: 'Asked twice.' })), ...output, answer]);
    };
    const declared = [{ type: 'mcp', server_label: 'errand', server_url: 'http://unused.invalid' }];
    const first = await respond(play(sh('echo a', 'echo b'), DONE), {
      errand: ASK,
      tools: declared,
    });
    expect(first.output).toMatchObject([{ type: 'mcp_approval_request', name: 'sh' }]);
    const second = await decide(first, true);
    expect(second.output).toMatchObject([
      { type: 'mcp_call', output: 'a\n', approval_request_id: first.output[0].id },
      { type: 'mcp_approval_request', arguments: '{"cmd":"echo b"}' },
    ]);
    const third = await decide(second, false);
    expect(third).toMatchObject({ output: [{ status: 'failed' }, {}], output_text: 'Done.' });

    const input = play(call('delegate', { prompt: play(sh('echo hi > f'), DONE) }), DONE);
    const led = await respond(input, { model: 'lead', errand: ASK });
    expect(types(led)).toEqual(['mcp_call', 'mcp_approval_request']);
    const { errand: job } = await decide(led, true);
    expect(await errand.files.readText(job.session, 'f')).toBe('hi\n');
  });

  test("takes files and images, and has a schema's result as its only text", async () => {
    const submit = { text: 'Here.', ...call('submit_result', { n: 2 }) };
    const scenario = stack.model.play(call('read_file', { path: 'a.csv' }), submit);
    const content = [
      { type: 'input_text', text: scenario.prompt },
      { type: 'input_file', ...CSV },
    ];
    const text = { format: { type: 'json_schema', name: 'count', schema: COUNT } };
    const response = await openai.responses.parse({ model, input: [user(content)], text });
    expect(response).toMatchObject({ output_text: '{"n":2}', output_parsed: { n: 2 } });
    expect(response.output[0].output).toContain('x,y');
    const image = user([{ type: 'input_image', image_url: PNG }]);
    const { id } = await respond([image], { background: true, errand: { start_at: inAnHour() } });
    expect((await errand.jobs.request(jobOf(id))).images).toMatchObject([{ type: 'image/png' }]);
  });

  test('remembers by previous_response_id, by a conversation and by references', async () => {
    const first = await respond(play({ text: 'One.' }));
    const next = stack.model.play(DONE);
    const heard = [first.errand.prompt, 'One.', asked(next)];
    await respond(next.prompt, { previous_response_id: first.id });
    expect(said(next)).toEqual(heard);
    await expect(respond('Hi.', { previous_response_id: first.id })).rejects.toMatchObject(
      refusal(400, 'previous_response_id', /not the latest/),
    );
    const reference = { type: 'item_reference', id: first.output[0].id };
    const resent = await respond([user(heard[0]), reference, user(next.prompt)]);
    expect(said(next)).toEqual(heard);
    expect(resent.errand.session).not.toBe(first.errand.session);

    const { id: conversation } = await openai.conversations.create();
    // The caller never answers this call, and its next request must not wait for that.
    await respond(play(call('weather')), { conversation, tools });
    expect((await respond('Hi.', { conversation })).errand.session).toBe(conversation);
    expect(await openai.conversations.delete(conversation)).toMatchObject({ deleted: true });
    await expect(openai.conversations.retrieve(conversation)).rejects.toMatchObject({
      status: 404,
    });
    await expect(respond('Hi.', { conversation })).rejects.toMatchObject(
      refusal(404, 'conversation'),
    );
  });

  test('runs in the background, is cancelled and is deleted', async () => {
    const { id, status } = await respond(play(HANG), { background: true });
    expect(status).toBe('queued');
    await until(async () => (await openai.responses.retrieve(id)).output_text === 'Thinking');
    const stream = await openai.responses.retrieve(id, { stream: true });
    await openai.responses.cancel(id);
    const response = { status: 'cancelled', output: [{ status: 'incomplete' }] };
    expect((await collect(stream)).at(-1)).toMatchObject({ type: 'response.incomplete', response });
    expect(await openai.responses.cancel(id)).toMatchObject(response);
    await openai.responses.delete(id);
    await expect(openai.responses.retrieve(id)).rejects.toMatchObject({ status: 404 });
  });

  test("has its job's failure", async () => {
    const response = await respond(play(call('weather_map')), { errand: { limits: { steps: 1 } } });
    const error = { code: 'step_limit', type: 'server_error', param: null };
    expect(response).toMatchObject({ status: 'failed', error });
  });
});

describe('a chat completion', () => {
  test("streams text and the caller's tools, and goes on with the same job", async () => {
    const asking = { text: 'Let me see.', ...call('weather', { city: 'Oslo' }) };
    const scenario = stack.model.play(asking, { text: 'Cold.' });
    const messages = [user(scenario.prompt)];
    const first = await openai.chat.completions
      .stream({ model, messages, tools: chatTools, stream_options: { include_usage: true } })
      .finalChatCompletion();
    const [{ message, finish_reason }] = first.choices;
    expect([finish_reason, message.content]).toEqual(['tool_calls', 'Let me see.']);
    expect(message.tool_calls[0].function.arguments).toBe('{"city":"Oslo"}');
    expect(first.usage.total_tokens).toBeGreaterThan(0);
    const answer = { role: 'tool', tool_call_id: message.tool_calls[0].id, content: '-3' };
    const second = await chat([...messages, message, answer], { tools: chatTools });
    expect(second.choices).toMatchObject([
      { message: { content: 'Cold.' }, finish_reason: 'stop' },
    ]);
    expect([second.errand.id, said(scenario).at(-1)]).toEqual([jobOf(first.id), '-3']);
  });

  test('rejects an approval at once, and gives only the answer', async () => {
    const scenario = stack.model.play({ text: 'I will run it.', ...sh('echo hi') }, DONE);
    const { choices } = await chat([user(scenario.prompt)], { errand: ASK });
    expect(choices[0].message).toEqual({ role: 'assistant', content: 'Done.', refusal: null });
    expect(said(scenario).at(-1)).toContain('no way to ask');
  });

  test('takes a file and a schema', async () => {
    const text = play(call('submit_result', { n: 2 }));
    const { choices, errand: job } = await openai.chat.completions.parse({
      model,
      messages: [
        user([
          { type: 'text', text },
          { type: 'file', file: CSV },
        ]),
      ],
      response_format: { type: 'json_schema', json_schema: { name: 'count', schema: COUNT } },
    });
    expect(choices[0].message.parsed).toEqual({ n: 2 });
    expect(await errand.files.readText(job.session, 'a.csv')).toBe('x,y\n');
  });

  test("takes the history for a new session, and only the last message for a session's later turn", async () => {
    const options = { headers: { 'X-Errand-Session': 'chat-1' } };
    const scenario = stack.model.play(DONE);
    const start = [
      { role: 'developer', content: 'Rhyme.' },
      user('A'),
      { role: 'assistant', content: 'B' },
    ];
    await chat([...start, user('C')], {}, options);
    await chat([...start, user('Edited'), user(scenario.prompt)], { temperature: 0 }, options);
    expect(said(scenario)).toEqual(['A', 'B', 'C', 'Done.', asked(scenario)]);
    expect(scenario.requests[0].temperature).toBe(0);
    expect(scenario.requests[0].messages[0].content).toContain('Rhyme.');
  });

  test("has its job's failure as an error that no client retries", async () => {
    const messages = [user(play(call('weather_map')))];
    const fields = { errand: { limits: { steps: 1 } } };
    await expect(chat(messages, fields)).rejects.toMatchObject({ status: 400, code: 'step_limit' });
    const stream = await chat(messages, { ...fields, stream: true });
    await expect(collect(stream)).rejects.toMatchObject({ code: 'step_limit' });
  });
});

describe("an agent's approvers", () => {
  async function approve(id) {
    const { jobs } = new Client({ url, key: 'secret-of-bob' }).forKey('admin');
    const { actions } = await errand.jobs.wait(id);
    await jobs.answer(id, actions[0].id, { decision: 'allow' });
  }

  test('decide before a response can go on', async () => {
    const { id, output } = await respond(play(sh('echo hi'), DONE), { model: 'guarded' });
    const answer = { type: 'mcp_approval_response', approval_request_id: output[0].id };
    const goOn = () => respond([{ ...answer, approve: true }], { model: 'guarded' });
    await expect(goOn()).rejects.toMatchObject({ status: 403, code: 'forbidden' });
    await approve(jobOf(id));
    expect((await goOn()).output).toMatchObject([{ output: 'hi\n' }, { type: 'message' }]);
  });

  test('are waited for by a chat', async () => {
    const scenario = stack.model.play(sh('echo hi'), DONE);
    const sent = chat([user(scenario.prompt)], { model: 'guarded', stream: true });
    const { data, response } = await sent.withResponse();
    await approve(response.headers.get('location').split('/').at(-1));
    expect((await collect(data)).at(-1).choices[0].finish_reason).toBe('stop');
    expect(said(scenario).at(-1)).toBe('hi\n');
  });
});

test("a new request does not cancel a follow-up that waits for /v1's caller", async () => {
  const { errand: first } = await respond('Hi.', { errand: ASK });
  const { id } = await errand.jobs.message(first.id, { text: play(sh('true'), DONE) });
  const { actions } = await errand.jobs.wait(id);
  await respond('Hi.', { conversation: first.session, background: true });
  await errand.jobs.answer(id, actions[0].id, { decision: 'allow' });
  expect((await errand.jobs.wait(id, { until: 'ended' })).status).toBe('completed');
});

test.each([
  ['a response', (prompt, options) => openai.responses.create({ model, input: prompt }, options)],
  ['a chat', (prompt, options) => chat([user(prompt)], { stream: true }, options).then(collect)],
])('hanging up on %s cancels its job', async (_, send) => {
  const { prompt, requests } = stack.model.play(HANG);
  const leaving = new AbortController();
  const sent = send(prompt, { signal: leaving.signal }).catch(() => {});
  await until(() => requests.length);
  const [{ id }] = await collect(errand.jobs.list({ limit: 1 }));
  leaving.abort();
  await sent;
  expect(await errand.jobs.wait(id)).toMatchObject({ prompt, status: 'cancelled' });
});

describe('a repeated request', () => {
  test('is the same job if it is a retry, and a new one if it is not', async () => {
    const { prompt, requests } = stack.model.play(DONE);
    const request = { model, messages: [user(prompt)] };
    const first = await loseFirstAnswer().chat.completions.create(request);
    expect(requests).toHaveLength(1);
    expect((await openai.chat.completions.create(request)).id).not.toBe(first.id);
  });

  test('is the same job although that has become the latest of its session', async () => {
    const { id } = await respond('Hi.');
    const { prompt, requests } = stack.model.play(DONE);
    await loseFirstAnswer().responses.create({ model, input: prompt, previous_response_id: id });
    expect(requests).toHaveLength(1);
  });

  test("is not given its twin's job if its first attempt was refused", async () => {
    const { responses } = connect('secret-of-full');
    const request = { model, input: 'Hi.', background: true, errand: { start_at: inAnHour() } };
    const send = (retries) =>
      responses.create(request, { headers: { 'X-Stainless-Retry-Count': String(retries) } });
    const { id } = await send(0);
    for (const retries of [0, 1, 2])
      await expect(send(retries)).rejects.toMatchObject({ status: 429, code: 'quota_exceeded' });
    await responses.cancel(id);
    expect((await send(3)).id).not.toBe(id);
  });

  test('is the same job with the same Idempotency-Key', async () => {
    const release = gate();
    const messages = [user('A'), { role: 'assistant', content: 'B' }, user(play(after(release)))];
    const options = { headers: { 'Idempotency-Key': 'one', 'X-Errand-Session': 'once' } };
    const stream = await chat(messages, { stream: true }, options);
    const again = chat(messages, {}, options);
    release.open();
    expect((await again).id).toBe((await collect(stream))[0].id);
    await expect(chat([user('Other.')], {}, options)).rejects.toMatchObject(
      refusal(400, 'Idempotency-Key'),
    );
    const create = () => openai.conversations.create({}, options);
    expect(await create()).toEqual(await create());
  });
});

describe('a refusal', () => {
  test("hides another key's ids", async () => {
    const { id: conversation } = await openai.conversations.create();
    const turn = { text: 'Private.', ...call('weather') };
    const { id, output } = await respond(play(turn), { tools, conversation });
    const { responses, conversations } = connect('secret-of-bob');
    const create = (more) => responses.create({ model: 'lead', input: 'Hi.', ...more });
    for (const send of [
      () => responses.retrieve(id),
      () => responses.retrieve(id, { stream: true }),
      () => responses.cancel(id),
      () => responses.delete(id),
      () => responses.inputItems.list(id),
      () => conversations.retrieve(conversation),
      () => conversations.delete(conversation),
      () => create({ conversation }),
      () => create({ input: [{ id: output[0].id }, user('Hi.')] }),
      () => openai.responses.retrieve(id.replace(/0$/, '2')),
      () => openai.responses.retrieve(id.replace(/0$/, '999'), { stream: true }),
    ])
      await expect(send()).rejects.toMatchObject({ status: 404, type: 'invalid_request_error' });
    await expect(create({ previous_response_id: id })).rejects.toMatchObject({
      status: 400,
      code: 'previous_response_not_found',
    });
    await expect(create({ input: [outputFor(output[1], 'x')] })).rejects.toMatchObject(
      refusal(400, 'input', /there is no call/),
    );
    expect((await errand.jobs.get(jobOf(id))).status).toBe('waiting');
  });

  test.each([
    ['input', { input: undefined }],
    ['input', { input: ' ' }],
    ['input', { input: [user('A'), { role: 'assistant', content: 'B' }] }],
    ['input[0].role', { input: [{ role: 'robot', content: 'A' }] }],
    [
      'input[0].content[0].image_url',
      { input: [user([{ type: 'input_image', image_url: 'http://a.invalid/b' }])] },
    ],
    [
      'input[0].content[0].file_data',
      { input: [user([{ type: 'input_file', file_id: 'file-1' }])] },
    ],
    [
      'input[0].content[0].filename',
      { input: [user([{ type: 'input_file', ...CSV, filename: '../a' }])] },
    ],
    ['tools[0].type', { tools: [{ type: 'web_search' }] }],
    ['tools[0].server_label', { tools: [{ type: 'mcp', server_label: 'other' }] }],
    ['tools', { tools: [{ type: 'function', name: 'sh' }] }],
    ['tool_choice', { tool_choice: { type: 'function', name: 'none' } }],
    ['text.format', { text: { format: { type: 'json_schema', schema: { type: 'thing' } } } }],
    ['errand.chek', { errand: { chek: {} } }],
    ['errand.push', { errand: { push: { branch: 'a' } } }],
  ])('names %s in a response', async (param, fields) => {
    await expect(respond('Hi.', fields)).rejects.toMatchObject({
      ...refusal(400, param),
      type: 'invalid_request_error',
    });
  });

  test.each([
    ['messages', { messages: [] }],
    ['messages[0].tool_call_id', { messages: [{ role: 'tool', content: 'A' }] }],
    ['n', { n: 2 }],
  ])('names %s in a chat', async (param, fields) => {
    await expect(chat([user('Hi.')], fields)).rejects.toMatchObject(refusal(400, param));
  });

  test('that lasts until the next day tells the client not to retry', async () => {
    const send = () => connect('secret-of-spent').responses.create({ model, input: 'Hi.' });
    await send();
    const { code, headers } = await send().catch((error) => error);
    // In a day's last minute, a retry is worth its wait.
    const advice = Number(headers.get('retry-after')) > 60 ? 'false' : null;
    expect([code, headers.get('x-should-retry')]).toEqual(['quota_exceeded', advice]);
  });

  test("of a key, a rate, a body or a route has OpenAI's form", async () => {
    const unknown = { status: 401, code: 'invalid_api_key', param: null };
    await expect(connect('wrong').models.list()).rejects.toMatchObject(unknown);
    const slow = connect('secret-of-slow');
    await slow.models.list();
    await expect(slow.models.list()).rejects.toMatchObject({
      status: 429,
      type: 'rate_limit_error',
    });
    await expect(openai.post('/responses', { body: [] })).rejects.toMatchObject(refusal(400, null));
    await expect(openai.files.list()).rejects.toMatchObject(refusal(404, null, /\/responses/));
    const misled = connect(SECRET, { baseURL: `${url}/v1` });
    await expect(misled.responses.create({ model, input: 'Hi.' })).rejects.toThrow('/openai/v1');
  });
});

test('an API that stops leaves its jobs running, and tells their clients to come back', async () => {
  const { process, client } = await stack.api();
  const release = gate();
  const { prompt, requests } = stack.model.play(after(release));
  const leaving = connect(SECRET, { baseURL: `${client.url}/openai/v1` });
  const sent = leaving.responses.create({ model, input: prompt }).catch((error) => error);
  await until(() => requests.length);
  await process.kill('SIGTERM');
  const { status, headers } = await sent;
  release.open();
  const job = await errand.jobs.wait(headers.get('location').split('/').at(-1));
  expect([status, job.status]).toEqual([503, 'completed']);
});
