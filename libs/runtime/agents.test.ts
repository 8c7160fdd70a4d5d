import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, onCleanup } from '../../test/support/basics.js';
import { DONE, sh } from '../../test/support/model.js';
import { openRuntime } from '../../test/support/runtime.js';
import { inOrder, startScriptedModel } from '../../test/support/scripted-model.js';

const PNG =
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';

let runtime;
let requests;
let script;
let config;

async function server(name) {
  const models = [{ id: 'talker' }, { id: 'gone', status: 'unavailable' }];
  const started = await startScriptedModel(
    (request, stream) => {
      requests.push({ ...request, server: name });
      return script(request, stream);
    },
    { models },
  );
  onCleanup(() => started.close());
  return { url: started.url };
}

beforeAll(async () => {
  config = {
    providers: { default: await server('default'), paid: await server('paid') },
    models: {
      big: { provider: 'paid', id: 'vendor/big', options: { temperature: 0.1, top_p: 0.5 } },
      plain: { tool_protocol: 'text' },
    },
    routing: { code: 'big', chat: 'talker', vision: 'seer' },
  };
  runtime = await openRuntime({ ERRAND_LANG: 'en' }, { 'errand.yaml': config });
});
afterAll(cleanUp);

function run(request, turns = [DONE], session) {
  requests = [];
  script = inOrder(...turns);
  return runtime.run(request, { session });
}

const choice = async (...job) => (await run(...job)).data('job.started')[0];

test.each([
  [{ prompt: 'Fix the bug in main.py' }, 'big', 'code', 'paid'],
  [{ prompt: 'Who painted the Mona Lisa?' }, 'talker', 'chat', 'default'],
  [{ prompt: 'Fix the bug in main.py', model: 'other' }, 'other', 'explicit', 'default'],
])('%j goes to %s', async (request, model, profile, provider) => {
  expect(await choice(request)).toMatchObject({ model, profile, reason: expect.any(String) });
  expect(requests[0].server).toBe(provider);
});

test('a short reply follows the turn that used tools', async () => {
  await run({ prompt: 'Fix main.py' }, [sh('true'), DONE], 'follow');
  expect(await choice({ prompt: 'yes, go on' }, [DONE], 'follow')).toMatchObject({ model: 'big' });
});

test('an edit to the models or the rules applies to the next job', async () => {
  runtime.write('errand.yaml', { ...config, routing: { ...config.routing, chat: 'gone' } });
  expect(await choice({ prompt: 'Who is she?' })).toMatchObject({
    model: 'big',
    reason: expect.stringContaining('unavailable'),
  });
  runtime.write('errand.yaml', config);
  runtime.write('LLMRoutingRules/rules.json', {
    rules: [{ name: 'art', contains: 'Vermeer', use: 'curator' }],
  });
  expect(await choice({ prompt: 'Who is Vermeer?' })).toMatchObject({
    model: 'curator',
    reason: "rule 'art'",
  });
});

test('the vision model stays for as long as the conversation holds an image', async () => {
  const url = `data:image/png;base64,${PNG}`;
  await run({ prompt: 'What is this?', images: [url.replace('png', 'jpeg')] }, [DONE], 'look');
  expect(await choice({ prompt: 'Fix main.py' }, [DONE], 'look')).toMatchObject({
    model: 'seer',
    profile: 'vision',
  });
  expect(requests[0].messages[1].images).toEqual([url]);
});

test('an image that a tool reads hands the job to the vision model', async () => {
  const read = { calls: [{ name: 'read_file', arguments: { path: 'a.png' } }] };
  await run({ prompt: 'Fix main.py' }, [
    () => [sh(`echo ${PNG} | base64 -d > a.png`), read, DONE][requests.length - 1],
  ]);
  expect(requests.map(({ model }) => model)).toEqual(['vendor/big', 'vendor/big', 'seer']);
});

test("an agent's persona, model and tools are all that the model gets", async () => {
  runtime.write('agents/reader.yaml', {
    instructions: 'You read.',
    model: 'big',
    tools: ['read_*', 'list_dir'],
  });
  const request = {
    prompt: 'Hi',
    agent: 'reader',
    extra_instructions: 'Briefly.',
    model_options: { temperature: 1 },
  };
  const { data } = await run(request, [sh('touch x'), DONE]);
  expect(requests[0]).toMatchObject({ model: 'vendor/big', temperature: 1, top_p: 0.5 });
  expect(requests[0].messages[0]).toEqual({ role: 'system', content: 'You read.\n\nBriefly.' });
  expect(requests[0].tools.map((tool) => tool.function.name)).toEqual([
    'read_file',
    'list_dir',
    'find_tools',
  ]);
  expect(data('tool.ended')).toMatchObject([
    { status: 'error', output: expect.stringContaining('no tool named "sh"') },
  ]);
});

test.each([
  [{ approvals: { sh: 'ask' } }, { '*': 'allow' }, 'waiting'],
  [{ approvals: { '*': 'deny' } }, { 's*': 'allow' }, 'denied'],
  [{ approvals: { '*': 'allow' } }, { sh: 'deny' }, 'denied'],
  [{ approvals: { sh: 'ask' }, yolo: true }, {}, 'ok'],
  [{ approvals: { sh: 'deny' }, yolo: true }, {}, 'denied'],
  [{ yolo: true }, { sh: 'ask' }, 'waiting'],
])('under the agent %j and the job %j, sh is %s', async (agent, approvals, expected) => {
  runtime.write('agents/careful.yaml', agent);
  const { halt, data } = await run({ prompt: 'Go', agent: 'careful', approvals }, [
    sh('true'),
    DONE,
  ]);
  expect(data('tool.ended')[0]?.status ?? halt.status).toBe(expected);
});

test('a model without tool calling works with tags, under the same approvals and events', async () => {
  const tags = '<tool>write:a.txt|hi</tool><tool>exec:cat a.txt</tool><cs>time</cs>';
  const talk = () => (requests.length === 1 ? { text: `On it.${tags}` } : DONE);
  const { halt, data } = await run({ prompt: 'Go', model: 'plain', approvals: { time: 'deny' } }, [
    talk,
  ]);
  expect([halt.status, requests[0].tools]).toEqual(['completed', undefined]);
  expect(data('tool.ended')).toMatchObject([
    { name: 'write_file', status: 'ok' },
    { name: 'sh', output: 'hi' },
    { name: 'time', status: 'denied' },
  ]);
});

test('reasoning is streamed apart from the answer, and kept for the next job', async () => {
  const think = (_, stream) => stream.delta({ reasoning_content: 'Hm.' }).finish(DONE);
  const { data, log } = await run({ prompt: 'Fix main.py' }, [think], 'think');
  expect([data('reasoning.delta'), log.state.answer]).toEqual([
    [{ step: 1, text: 'Hm.' }],
    'Done.',
  ]);
  expect(log.state.messages).toEqual([
    { role: 'assistant', content: 'Done.', reasoning_content: 'Hm.' },
  ]);
});
