// errand eval, against a running service.
import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { Client } from '#client';
import { readTasks } from '../apps/cli/commands/eval/tasks.js';
import { cleanUp, PROJECT, until } from './support/basics.js';
import { collect } from './support/client.js';
import { folderWith } from './support/folder.js';
import { DONE, HANG, sh } from './support/model.js';
import { errand } from './support/process.js';
import { ProviderError } from './support/scripted-model.js';
import { SECRET, Stack } from './support/stack.js';

const EXAMPLES = join(PROJECT, 'examples/eval');
const NASTY = 'a\u001B]0;title\u0007\u009B2J\u202Eb\nc';
const CONTROL = /[^\P{Cc}\n]|\u202E/u;

let stack;
let url;
let client;

beforeAll(async () => {
  const config = { models: { big: { price: { input: 2, output: 10 } } } };
  stack = await Stack.open({ config });
  mkdirSync(join(stack.folder, 'agents'));
  writeFileSync(join(stack.folder, 'agents/once.yaml'), 'limits: { fix_attempts: 1 }');
  writeFileSync(join(stack.folder, 'agents/wary.yaml'), 'approvals: { sh: ask }');
  ({ url } = (await stack.serve()).client);
  client = new Client({ url, key: SECRET });
});
afterEach(async () => {
  const left = await collect(client.sessions.list());
  if (left.length > 0) throw new Error(`${left.length} sessions were left behind.`);
});
afterAll(cleanUp);

const start = (...args) =>
  errand(['eval', ...args], stack.folder, { ERRAND_URL: url, ERRAND_API_KEY: SECRET });
const evaluate = (...args) => start(...args).outcome();
const models = (...names) => names.flatMap((name) => ['--model', name]);
const task = (turns, fields = {}) =>
  JSON.stringify({
    prompt: stack.model.play(...turns).prompt,
    check: { command: 'test -e done' },
    limits: { fix_attempts: 1 },
    ...fields,
  });
const writing = (files) => ({
  calls: files.map((file) => ({ name: 'write_file', arguments: file })),
});
const onlyBig = ({ model }) => (model === 'big' ? sh('touch done') : DONE);

function readSolution(name) {
  const folder = join(EXAMPLES, name, 'solution');
  return readdirSync(folder, { recursive: true })
    .filter((path) => statSync(join(folder, path)).isFile())
    .map((path) => ({ path, content: readFileSync(join(folder, path), 'utf8') }));
}

test('each shipped check fails at first, passes on its solution, and cannot be edited', async () => {
  const tasks = readTasks(EXAMPLES);
  expect(tasks).toHaveLength(10);
  for (const { name, request } of tasks) {
    const solution = readSolution(name);
    const sent = request.files.map(({ content }) => Buffer.from(content, 'base64').toString());
    expect(solution.filter(({ content }) => sent.includes(content))).toEqual([]);
    const turns = {
      solver: writing(solution),
      forger: writing([{ path: 'check.js', content: "console.log('All checks passed.');" }]),
      quitter: writing(solution.map(({ path }) => ({ path, content: 'process.exit(0);' }))),
    };
    stack.model.playFor(request.prompt, ({ model }) => turns[model], DONE);
  }
  const candidates = models('solver', 'forger', 'quitter');
  const { code, stdout } = await evaluate(EXAMPLES, ...candidates, '--agent', 'once', '--json');
  const { results } = JSON.parse(stdout);
  const endings = results.map(({ model, runs }) => [
    model,
    runs.map(({ outcome, error }) => error?.code ?? outcome),
  ]);
  const all = (ending) => tasks.map(() => ending);
  expect(Object.fromEntries(endings)).toEqual({
    solver: all('solved'),
    forger: all('check_failed'),
    quitter: all('check_failed'),
  });
  // The forger has changed nothing that a check reads, so each one ran on its task's first state.
  const { runs } = results.find(({ model }) => model === 'forger');
  expect(runs.map(({ last_check }) => last_check.exit_code)).toEqual(all(1));
  expect(code).toBe(0);
});

test('the table has a row for each model and agent, and the bill stays', async () => {
  const folder = folderWith({
    'easy/task.yaml': task([sh('cp in/seed done'), DONE]),
    'easy/files/in/seed': 'x',
    'hard.json': task([onlyBig, DONE]),
  });
  const agents = ['--agent', 'default', '--agent', 'wary'];
  const result = await evaluate(folder, ...models('small', 'big'), ...agents, '--repeat', '2');
  const rows = result.stdout.split('\n').map((line) => line.split(/ {2,}/));
  const [tokens, time] = [expect.stringMatching(/^[\d,]+$/), expect.stringMatching(/^[\d.]+ s$/)];
  expect(rows.slice(1, 5)).toEqual([
    ['small', 'default', '2/4', '50% (9%-91%)', '0', tokens, 'no price', time],
    ['small', 'wary', '0/4', '0% (0%-66%)', '0', tokens, '-', time],
    ['big', 'default', '4/4', '100% (34%-100%)', '0', tokens, expect.stringMatching(/^0\.0/), time],
    ['big', 'wary', '0/4', '0% (0%-66%)', '0', tokens, '-', time],
  ]);
  expect(result.stdout).toContain('small, default: 2 runs missed (check_failed).');
  expect(result.stdout).toContain('big, wary: 4 runs had an approval refused.');
  expect(result.stderr).toContain('[16/16] ');
  expect(result.code).toBe(0);
  expect(await collect(client.usage())).toContainEqual(
    expect.objectContaining({ model: 'big', jobs: 8 }),
  );
});

test("what is not the model's doing is told, and is no miss", async () => {
  const refuse = () => Promise.reject(new ProviderError(401, NASTY));
  const folder = folderWith({
    'down.json': task([refuse]),
    'refused.json': task([DONE], { dry_run: true }),
    'unready.json': task([DONE], { setup: { command: 'false' } }),
    [`${NASTY}.json`]: task([DONE, sh('touch done'), DONE], { escalate: ['big'] }),
  });
  const { code, stdout, stderr } = await evaluate(folder, ...models('small'));
  expect(stdout).toMatch(/^small +default +1\/1 +100% \S+ +3 /m);
  expect(stdout).toMatch(/1 run not scored \(model_error\)\. .*ab c/);
  expect(stdout).toContain('1 run not scored (invalid_request). dry_run: ');
  expect(stdout).toContain('1 run not scored (setup_failed).');
  expect(stdout).toContain('1 run had replies from big.');
  expect(stderr).toContain('ab c (small, default): solved');
  expect(stdout + stderr).not.toMatch(CONTROL);
  expect(code).toBe(1);
});

test('Ctrl-C cancels the running jobs, starts no more, and reports what has ended', async () => {
  const hanging = stack.model.play(HANG);
  const folder = folderWith({
    'a.json': task([sh('touch done'), DONE], { check: { command: 'test -e done', clean: true } }),
    'b.json': task([DONE], { prompt: hanging.prompt }),
    'c.json': task([DONE]),
  });
  const command = start(folder, '--concurrency', '1', '--json');
  await until(() => hanging.requests.length > 0);
  command.signal('SIGINT');
  const { code, stdout } = await command.outcome();
  expect(JSON.parse(stdout)).toMatchObject({
    results: [{ solved: 1, missed: 0, runs: [{ task: 'a' }, { error: { code: 'cancelled' } }] }],
    not_run: 1,
  });
  expect(await collect(client.jobs.list({ status: 'running' }))).toEqual([]);
  expect(code).toBe(1);
});

test.each([
  [['--agent', 'default', '--agent', 'nobody'], 'This key has no agent nobody.'],
  [['--repeat', '10001'], 'That makes 100010 runs, and the limit is 100000.'],
])('%j is refused before any job runs', async (flags, message) => {
  const requests = stack.model.server.seen.length;
  const result = await evaluate(EXAMPLES, ...flags);
  expect(result).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
  expect(stack.model.server.seen).toHaveLength(requests);
});
