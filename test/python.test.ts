// Runs the checks of clients/python. Its own tests meet a real errand, whose model they script.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Client } from '#client';
import { CLIENT, generateClient, prepareVenv, runInVenv } from './python/venv.js';
import { cleanUp, PROJECT } from './support/basics.js';
import { startFlakyProxy } from './support/flaky-proxy.js';
import { call, HANG } from './support/model.js';
import { countReplies } from './support/scripted-model.js';
import { SECRET, Stack } from './support/stack.js';

/** A prompt that starts with this holds the model's turns, as JSON. */
const SCRIPT = 'Play these turns: ';
const INSTALL_MS = 300_000;

let stack;
let url;
let env;

beforeAll(async () => {
  stack = await Stack.open();
  stack.addAgent('lead', { tools: ['*', 'delegate'] });
  stack.model.playFor(SCRIPT, (request, stream) => {
    const { content } = request.messages.findLast(({ role }) => role === 'user');
    const [json] = content.slice(content.indexOf(SCRIPT) + SCRIPT.length).split('\n');
    const turn = JSON.parse(json)[countReplies(request)] ?? { text: 'Done.' };
    return turn === 'hang' ? HANG(request, stream) : turn;
  });
  const [{ client }] = await Promise.all([stack.serve(), prepareVenv()]);
  url = client.url;
  env = { ERRAND_URL: url, ERRAND_API_KEY: SECRET, PYTHONPATH: join(CLIENT, 'src') };
}, INSTALL_MS);
afterAll(cleanUp);

async function expectSuccess(outcome) {
  const { code, stdout, stderr } = await outcome;
  expect(code === 0 ? '' : stdout + stderr || `exit code ${code}`).toBe('');
  return stdout;
}

/** Such as `jobs.run` and `me`. */
function listMethods(object, prefix = '') {
  const own = Object.getOwnPropertyNames(Object.getPrototypeOf(object));
  return own.filter((name) => name !== 'constructor').map((name) => prefix + name);
}

test('the generated files are not stale', () => expectSuccess(generateClient(url, '--check')));

test('ruff passes all Python code', async () => {
  await expectSuccess(runInVenv(['ruff', 'check', '--no-cache', PROJECT]));
  await expectSuccess(runInVenv(['ruff', 'format', '--no-cache', '--diff', PROJECT]));
});

test('mypy passes the source and a program that uses it', () => expectSuccess(runInVenv(['mypy'])));

test('pytest passes', async () => {
  const sdk = new Client({ url, key: SECRET });
  const methods = [
    ...listMethods(sdk),
    ...Object.entries(sdk).flatMap(([name, part]) => listMethods(part, `${name}.`)),
  ].filter((name) => name !== 'jobs.postOnce');
  await expectSuccess(
    runInVenv(['pytest', '-q', '--tb=short', '-p', 'no:cacheprovider'], {
      ...env,
      TYPESCRIPT_METHODS: methods.join(),
      FLAKY_URL_SYNC: (await startFlakyProxy(url)).url,
      FLAKY_URL_ASYNC: (await startFlakyProxy(url)).url,
    }),
  );
});

test("the docs' examples run", async () => {
  stack.model.playFor('Write a haiku', { text: 'An old pond.' });
  stack.model.playFor('order 42', call('find_order', { id: 42 }), ({ messages }) => ({
    text: messages.at(-1).content,
  }));
  stack.model.playFor('capital', call('submit_result', { name: 'Paris', population: 2 }));
  const examples = ['protocols', 'python'].flatMap((page) => {
    const text = readFileSync(join(PROJECT, `docs/${page}.md`), 'utf8');
    return [...text.matchAll(/^```python\n(.*?)^```/gms)]
      .map(([, code]) => code)
      .filter((code) => !code.includes('openai'));
  });
  const printed = await expectSuccess(runInVenv(['python', '-'], env, examples.join('\n')));
  expect(printed.split('\n')).toEqual([
    'An old pond.',
    'An old pond.',
    'Order 42 has shipped.',
    'Paris 2',
    'An old pond.',
    "['completed', 'completed']",
    '',
  ]);
});
