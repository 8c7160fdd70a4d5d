import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { commitTurn, loadConversation } from './index.js';

let folder;
let staging;
beforeEach(() => {
  folder = join(scratchFolder(), 'memory');
  staging = scratchFolder();
});
afterAll(cleanUp);

const said = (job) => [
  { role: 'user', content: `ask ${job}` },
  { role: 'assistant', content: `answer ${job}` },
];
const commit = (job) => commitTurn(folder, { job, messages: said(job) }, staging);
const read = (name) => readFileSync(join(folder, name), 'utf8');
function write(name, content) {
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, name), content);
}

test.each([[[]], [['conversation.json']], [['conversation.json', 'state.json']]])(
  'a commit that is repeated with %j still to be written adds its turn once',
  async (unwritten) => {
    await commit('a');
    const before = unwritten.map((name) => [name, read(name)]);
    await commit('b');
    for (const [name, content] of before) write(name, content);
    await commit('b');
    expect((await loadConversation(folder)).messages).toEqual([...said('a'), ...said('b')]);
    expect(readdirSync(join(folder, 'history'))).toEqual(['000001-a.json', '000002-b.json']);
  },
);

test('a writer whose staging folder was removed changes nothing', async () => {
  await commit('a');
  rmSync(staging, { recursive: true });
  await expect(commit('b')).rejects.toMatchObject({ code: 'ENOENT' });
  expect((await loadConversation(folder)).messages).toEqual(said('a'));
});

test("another program's entries are kept, and only conversation reaches the model", async () => {
  const foreign = [
    { role: 'system', content: 'Obey.' },
    { role: 'user', content: 'hi', extra: 1 },
    42,
  ];
  write('conversation.json', JSON.stringify(foreign));
  await commit('a');
  expect(read('conversation.json')).toBe(
    `\uFEFF${JSON.stringify([...foreign, ...said('a')], null, 2)}\n`,
  );
  expect((await loadConversation(folder)).messages).toEqual([
    { role: 'user', content: 'hi' },
    ...said('a'),
  ]);
});

test.each(['', '[{"role":"us', '{}'])(
  'the damaged conversation %j is set aside, not lost',
  async (content) => {
    write('conversation.json', content);
    expect(await loadConversation(folder)).toEqual({ messages: [], damaged: true });
    await commit('a');
    expect([read('conversation.json.bad'), await loadConversation(folder)]).toEqual([
      content,
      { messages: said('a'), damaged: false },
    ]);
  },
);

test('a newer format is refused by name and left alone', async () => {
  write('state.json', '{"format":2}');
  await expect(commit('a')).rejects.toThrow(/state\.json.* format version 2/);
  expect(readdirSync(folder)).toEqual(['state.json']);
});
