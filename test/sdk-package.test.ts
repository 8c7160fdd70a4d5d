import { cpSync, mkdirSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, PROJECT } from './support/basics.js';
import { folderWith } from './support/folder.js';
import { Process } from './support/process.js';
import { startSite } from './support/web.js';

const PROGRAM = `
import { Agent, Client, ErrandError, type JobEvent } from 'errand/client';

export function run(client: Client): Promise<unknown> {
  // @ts-expect-error a prompt is text
  void client.jobs.create({ prompt: 1 });
  // @ts-expect-error only some events have text
  void ((event: JobEvent) => event.data.text);
  const add = { description: 'Add one.', run: ({ n }: { n: number }) => n + 1 };
  return client.jobs.run({ prompt: 'Add.', check: { command: 'true' } }, { tools: { add } });
}

async function leaveScope(): Promise<Agent> {
  await using agent = await Agent.connect({ session: 'mine' });
  return agent;
}

await (await leaveScope()).complete('Hello.').catch((error: ErrandError) => console.log(error.code));
`;

afterAll(cleanUp);

test('a strict program compiles and runs with the client, the protocol and two libraries alone', async () => {
  const cwd = folderWith({ 'main.mts': PROGRAM });
  for (const path of ['package.json', 'dist/libs/base', 'dist/libs/client', 'dist/libs/protocol'])
    cpSync(join(PROJECT, path), join(cwd, 'node_modules/errand', path), { recursive: true });
  for (const path of ['node_modules/zod', 'node_modules/eventsource-parser']) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    symlinkSync(join(PROJECT, path), join(cwd, path));
  }
  const { url } = await startSite((_, response) =>
    response.writeHead(404).end('{"error":{"code":"not_found","message":"Not yet."}}'),
  );
  const env = { ERRAND_URL: url, ERRAND_API_KEY: 'key' };
  const node = (...args) => new Process([process.execPath, ...args], cwd, env).outcome();

  const tsc = join(PROJECT, 'node_modules/typescript/bin/tsc');
  const flags = '--strict --module nodenext --target es2022 --skipLibCheck'.split(' ');
  expect((await node(tsc, ...flags, 'main.mts')).stdout).toBe('');
  expect(await node('main.mjs')).toMatchObject({ stdout: 'closed\n', stderr: '' });
});
