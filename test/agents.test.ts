import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, listenOnLoopback, onCleanup, scratchFolder, until } from './support/basics.js';
import { ofType } from './support/client.js';
import { DONE, sh } from './support/model.js';
import { errand, ERRAND, Process } from './support/process.js';
import { Stack } from './support/stack.js';

const PASSWORD = { ERRAND_SECRET_PASSWORD: 'open sesame' };

let stack;
let client;
let service;

const write = (name, content) => writeFileSync(join(stack.folder, name), JSON.stringify(content));

beforeAll(async () => {
  stack = await Stack.open({ env: PASSWORD });
  mkdirSync(join(stack.folder, 'agents'));
  write('agents/careful.yaml', {
    description: 'Asks.',
    approvals: { sh: 'ask' },
    limits: { steps: 2 },
  });
  ({ client, process: service } = await stack.serve());
});
afterAll(cleanUp);

test("an agent's limits are default and ceiling", async () => {
  const { prompt } = stack.model.play({ calls: [{ name: 'list_dir', arguments: {} }] });
  expect(await client.run({ prompt, agent: 'careful' })).toMatchObject({
    agent: 'careful',
    steps: 2,
    error: { code: 'step_limit' },
  });
});

test.each([
  [{ agent: 'nobody' }, 'agent'],
  [{ agent: 'careful', limits: { steps: 3 } }, 'limits.steps'],
  [{ agent: 'careful', approvals: { sh: 'allow' } }, 'approvals.sh'],
  [{ model_options: { messages: [] } }, 'model_options.messages'],
  [{ images: ['https://example.org/a.png'] }, 'images[0]'],
  [{ images: [`data:image/png;base64,${btoa('<svg>not a picture</svg>')}`] }, 'images[0]'],
])('%j is refused, naming %s', async (fields, param) => {
  expect(await client.post('/v1/jobs', { prompt: 'Hi', ...fields })).toMatchObject({
    status: 400,
    body: { error: { param } },
  });
});

test('an image of 10 MB is taken, and one byte more is not', async () => {
  const post = (bytes) => {
    const image = Buffer.alloc(bytes).fill('GIF89a', 0, 6);
    return client.post('/v1/jobs?wait=60', {
      prompt: 'Look',
      images: [`data:image/gif;base64,${image.toString('base64')}`],
    });
  };
  expect((await post(10 * 1024 * 1024)).body.status).toBe('completed');
  expect((await post(10 * 1024 * 1024 + 1)).body.error.message).toBe(
    'images[0]: must be at most 10 MB',
  );
});

test('a session is distilled after its jobs, and shows its history and memory', async () => {
  const { prompt } = stack.model.play(sh('nonesuch'), DONE);
  const job = await client.run({ prompt, session: 'notes' });
  const memory = await until(async () => {
    const { body } = await client.get('/v1/sessions/notes/memory');
    return body.summary && body;
  });
  expect(memory).toMatchObject({
    summary: { decisions: ['Noted.'], pending: [] },
    lessons: [{ type: 'error_pattern', count: 1 }],
    recent: [{ toolName: 'sh', type: 'error' }],
  });
  expect((await client.get('/v1/sessions/notes/messages?limit=2&after=msg_3')).body).toEqual({
    data: [
      {
        id: 'msg_2',
        job: job.id,
        role: 'assistant',
        text: '',
        tool_calls: [{ id: 'call_0', name: 'sh', arguments: { cmd: 'nonesuch' } }],
      },
      { id: 'msg_1', job: job.id, role: 'user', text: prompt },
    ],
    has_more: false,
    last_id: 'msg_1',
  });
});

test('a session that the server named is distilled only on request', async () => {
  const { session } = await client.run({ prompt: 'Hi' });
  expect(await client.post(`/v1/sessions/${session}/memory`)).toMatchObject({
    status: 202,
    body: { summary: null },
  });
  const summary = await until(
    async () => (await client.get(`/v1/sessions/${session}/memory`)).body.summary,
  );
  expect(summary.decisions).toEqual(['Noted.']);
});

test('keys, providers and stored secrets change without a restart, and a model falls back', async () => {
  const seen = [];
  const broken = createServer((request, response) => {
    seen.push(request.headers.authorization);
    response.writeHead(402).end('{"error":{"message":"Pay up."}}');
  });
  const url = `http://127.0.0.1:${await listenOnLoopback(broken)}/v1`;
  onCleanup(() => broken.close());
  const set = new Process(
    ['sh', '-c', 'echo sk-paid | "$0" "$1" secret set paid', process.execPath, ERRAND],
    stack.folder,
    PASSWORD,
  );
  expect(await set.exited).toBe(0);
  write('errand.yaml', {
    keys: { late: { secrets: ['secret-of-late'] } },
    providers: { paid: { url, key: '${secret:paid}' } },
    models: { big: { provider: 'paid', fallback: ['scripted'] } },
  });

  const late = client.as('secret-of-late');
  const job = await late.run({ prompt: 'Hi', model: 'big' });
  expect([job.status, seen.at(-1)]).toEqual(['completed', 'Bearer sk-paid']);
  expect(ofType(await late.events(job.id), 'warning')).toMatchObject([
    { data: { code: 'model_fallback' } },
  ]);
  expect((await late.get('/v1/models')).body.data).toEqual([
    { name: 'big', provider: 'paid' },
    { name: 'scripted', provider: 'default' },
  ]);
  expect((await late.get('/v1/agents?limit=1')).body).toMatchObject({
    data: [{ name: 'careful', description: 'Asks.' }],
    has_more: true,
  });

  writeFileSync(join(stack.folder, 'errand.yaml'), 'keys: [');
  expect((await late.get('/v1/jobs')).status).toBe(200);
  await service.prints(/errand\.yaml:1: .*last good version/);
});

test('the routing commands need no service, and read no config of the current directory', async () => {
  const folder = scratchFolder();
  writeFileSync(join(folder, 'errand.yaml'), 'routing: { chat: planted }');
  const run = async (...args) => {
    const process = errand(args, folder, { CSAGENT_MODEL_CHAT: '', ERRAND_MODEL: 'coder' });
    return [await process.exited, process.stdout + process.stderr];
  };
  expect(await run('--explain-routing', 'Qui est-ce ?', '--lang', 'fr')).toEqual([
    0,
    expect.stringContaining('Modèle  : coder'),
  ]);
  expect(await run('--explain-routing', 'Who?', '--chat-model', 'talker')).toEqual([
    0,
    expect.stringContaining('Model   : talker'),
  ]);
  expect(await run('--explain-routing')).toEqual([2, expect.stringContaining('--explain-routing')]);
  expect([
    (await run('--init-routing'))[0],
    existsSync(join(folder, 'LLMRoutingRules/rules.json')),
  ]).toEqual([0, true]);
});
