import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, PROJECT } from '../support/basics.js';
import { call, DONE, sh } from '../support/model.js';
import { Process } from '../support/process.js';
import { SECRET, Stack } from '../support/stack.js';

// Other programs that speak OpenAI's APIs. docs/development.md says how to install them.

const folder = process.env.ERRAND_TEST_OPENAI_CLIENTS;

let env;

beforeAll(async () => {
  if (!folder)
    throw new Error('Set ERRAND_TEST_OPENAI_CLIENTS to the folder that has the clients.');
  const stack = await Stack.open();
  const looking = { text: 'Let me look.', ...sh('echo hi') };
  const report = ({ messages }) => ({ text: `It is ${messages.at(-1).content}.` });
  stack.model.playFor('Weather?', looking, call('weather', { city: 'Oslo' }), report);
  stack.model.playFor('Run it.', sh('echo hi'), DONE);
  stack.model.playFor('Count.', call('submit_result', { n: 2 }));
  stack.model.playFor('Again?', ({ messages }) => ({ text: messages.at(-2).content }));
  stack.model.playFor('Hand off.', call('transfer_to_expert'));
  const { client } = await stack.serve();
  env = { OPENAI_BASE_URL: `${client.url}/openai/v1`, OPENAI_API_KEY: SECRET };
});
afterAll(cleanUp);

test.each([
  ['frameworks.js', [process.execPath, '--input-type=module'], 15],
  ['sdk.py', [`${folder}/venv/bin/python`], 12],
])('%s passes its stories', async (file, command, count) => {
  const script = readFileSync(join(PROJECT, 'test/real/openai-clients', file));
  const { stdout, stderr } = await new Process(command, folder, env, script).outcome();
  expect({ stdout, stderr }).toEqual({ stdout: `${count} passed\n`, stderr: '' });
});
