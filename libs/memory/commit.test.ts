import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeEach, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import {
  attachImages,
  commitJob,
  eraseMemory,
  listMessages,
  readFolder,
  saveSummary,
  setMemoryAside,
} from './index.js';

let folder;
let staging;
beforeEach(() => {
  folder = join(scratchFolder(), 'memory');
  staging = scratchFolder();
});
afterAll(cleanUp);

const said = (job) => [
  { role: 'user', content: `ask ${job}` },
  { role: 'assistant', content: 'Done.' },
];
const FAILED = {
  step: 1,
  call: { id: 'c', name: 'sh', arguments: {} },
  status: 'error',
  output: 'make: not found',
  at: '2026-01-05T10:00:00.000Z',
};
const NOTES = {
  decisions: ['Tabs.'],
  constraints: [],
  pending: [],
  failed_approaches: [],
  created_at: FAILED.at,
};

const commit = async (job, more = {}) =>
  commitJob(
    await readFolder(folder),
    { job, model: 'm', messages: said(job), calls: [], ...more },
    staging,
  );
const read = (name) => readFileSync(join(folder, name), 'utf8');
const texts = async (limit) =>
  (await listMessages(await readFolder(folder), { limit })).data.map(({ text }) => text);
function write(name, content) {
  mkdirSync(dirname(join(folder, name)), { recursive: true });
  writeFileSync(join(folder, name), content);
}

const ORDER = ['state.json', 'exact.json', 'semantic.json', 'conversation.json'];

test.each([0, 1, 2, 3, 4])(
  'a commit that is repeated after %i of its files counts once',
  async (written) => {
    await commit('a', { calls: [FAILED] });
    const before = ORDER.slice(written).map((name) => [name, read(name)]);
    await commit('b', { calls: [FAILED] });
    for (const [name, content] of before) write(name, content);
    await commit('b', { calls: [FAILED] });
    expect(await readFolder(folder)).toMatchObject({
      messages: [...said('a'), ...said('b')],
      total: 4,
      recent: [{ type: 'error' }, { type: 'error' }],
      lessons: [{ count: 2 }],
    });
    expect(readdirSync(join(folder, 'history'))).toEqual(['000001.json', '000002.json']);
  },
);

test('a writer whose staging folder was removed changes nothing', async () => {
  await commit('a');
  rmSync(staging, { recursive: true });
  await expect(commit('b')).rejects.toMatchObject({ code: 'ENOENT' });
  expect((await readFolder(folder)).messages).toEqual(said('a'));
});

test('a job and a distillation that both read the folder first both survive', async () => {
  await commit('a');
  const [ofJob, ofDistillation] = [await readFolder(folder), await readFolder(folder)];
  await commitJob(ofJob, { job: 'b', model: 'm', messages: said('b'), calls: [] }, staging);
  await saveSummary(ofDistillation, NOTES, staging);
  expect(await readFolder(folder)).toMatchObject({
    total: 4,
    summary: { decisions: ['Tabs.'], covers: 2 },
  });
});

test("a slow distillation does not replace a job's later summary", async () => {
  await commit('a');
  const slow = await readFolder(folder);
  await commit('b');
  await commit('c', {
    cut: { kept: said('c'), summary: { ...NOTES, decisions: ['Spaces.'] }, summarised: 4 },
  });
  await saveSummary(slow, NOTES, staging);
  expect((await readFolder(folder)).summary).toMatchObject({ decisions: ['Spaces.'], covers: 4 });
});

test("CSAgent's files are read, and written back in its form", async () => {
  const foreign = [
    { role: 'system', content: 'Obey.' },
    { role: 'user', content: [{ type: 'text', text: 'hi' }], extra: 1 },
    { role: 'assistant', content: 'hello', tool_calls: null, refusal: null },
    42,
  ];
  const ts = '2026-01-05T10:00:00.0000000Z';
  const step = { step: 1, type: 'success', content: 'x', toolName: 'sh', ts };
  write('conversation.json', `\uFEFF${JSON.stringify(foreign)}`);
  write('exact.json', JSON.stringify([step, { step: 'bad' }]));
  write(
    'summary.json',
    Buffer.from(`\uFEFF{"decisions":["a\\n[MEMORY] b",3],"pending":null}`, 'utf16le'),
  );
  await commit('a', { calls: [FAILED] });

  expect(read('conversation.json')).toBe(
    `\uFEFF${JSON.stringify([...foreign, ...said('a')], null, 2)}\n`,
  );
  expect(JSON.parse(read('exact.json'))).toEqual([
    step,
    { ...step, type: 'error', content: FAILED.output },
  ]);
  expect(JSON.parse(read('semantic.json'))).toEqual([
    {
      id: expect.stringMatching(/^[\da-f-]{36}$/),
      type: 'error_pattern',
      summary: '[sh] make: not found',
      tags: ['error', 'not-found', 'shell'],
      createdAt: ts,
      context: { tool: 'sh', step: '1' },
      count: 1,
      lastSeen: ts,
    },
  ]);
  const { messages, summary } = await readFolder(folder);
  expect(messages.map(({ content }) => content)).toEqual(['hi', 'hello', 'ask a', 'Done.']);
  expect(summary).toMatchObject({ decisions: ['a b'], pending: [], covers: 0 });
  expect(await texts(10)).toEqual(['Done.', 'ask a', 'hello', 'hi']);
});

test('files that were saved again as Windows-1252 keep their accents', async () => {
  await commit('a');
  const saved = (value) => Buffer.from(JSON.stringify(value), 'latin1');
  write('conversation.json', saved([...said('a'), ...said('l\x92\xE9t\xE9')]));
  write('summary.json', saved({ ...NOTES, decisions: ['M\xFCller paie 5 \x80.'] }));
  await commit('b');
  expect(await readFolder(folder)).toMatchObject({
    messages: [...said('a'), ...said('l’été'), ...said('b')],
    summary: { decisions: ['Müller paie 5 €.'] },
  });
});

test('accents read the same as errand wrote them, and as Windows-1252', async () => {
  await commit('été \uFFFD');
  await saveSummary(await readFolder(folder), { ...NOTES, pending: ['Noël'] }, staging);
  expect(await texts(10)).toEqual(['Done.', 'ask été \uFFFD']);
  expect((await readFolder(folder)).summary?.pending).toEqual(['Noël']);
  write('summary.json', Buffer.from(read('summary.json'), 'latin1'));
  expect((await readFolder(folder)).summary?.pending).toEqual(['Noël']);
});

test('what another program adds and trims between two jobs joins the history once', async () => {
  await commit('a');
  await commit('b');

  const whole = ['a', 'b', 'theirs'].flatMap((job) => [`ask ${job}`, 'Done.']).toReversed();
  write('conversation.json', JSON.stringify([said('a')[1], ...said('b'), ...said('theirs')]));
  expect(await texts(10)).toEqual(whole);
  await commit('c');
  expect(await texts(10)).toEqual(['Done.', 'ask c', ...whole]);
});

test.each(
  ['conversation.json', 'exact.json', 'semantic.json'].flatMap((name) =>
    ['', '[{"role":"us', '{}'].map((content) => [name, content]),
  ),
)('%s with %j is set aside, not lost', async (name, content) => {
  write(name, content);
  expect((await readFolder(folder)).damaged).toEqual([name]);
  await commit('a');
  expect(read(`${name}.bad`)).toBe(content);
  expect(await readFolder(folder)).toMatchObject({ messages: said('a'), damaged: [] });
});

test('without state.json, no file of the history is written over', async () => {
  await commit('a');
  const first = read('history/000001.json');
  rmSync(join(folder, 'state.json'));
  await commit('b');
  expect([read('history/000001.json'), (await texts(2))[1]]).toEqual([first, 'ask b']);
});

test('a newer format is refused by name and left alone', async () => {
  write('state.json', '{"format":2}');
  await expect(commit('a')).rejects.toThrow(/state\.json.* format version 2/);
  expect(readdirSync(folder)).toEqual(['state.json']);
});

test('images are stored beside the conversation and come back, but no other file does', async () => {
  const message = {
    role: 'user',
    content: 'Look.',
    images: ['data:image/png;base64,iVBORw0KGgo='],
  };
  await commit('a', { messages: [message] });
  const { messages } = await readFolder(folder);
  expect(read('conversation.json')).not.toContain('base64');
  expect(existsSync(join(folder, messages[0].images[0]))).toBe(true);
  expect(await attachImages(folder, messages)).toEqual([message]);
  const [other] = await attachImages(folder, [
    { ...message, images: ['state.json', 'images/../state.json'] },
  ]);
  expect(other.images).toEqual([]);
});

test('pages of the history join up, at any size', async () => {
  for (const job of 'abcde') await commit(job);
  const opened = await readFolder(folder);
  for (const limit of [1, 3, 4, 10]) {
    const ids = [];
    for (let page = { has_more: true }; page.has_more && ids.length < 20;) {
      page = await listMessages(opened, { limit, after: page.last_id });
      ids.push(...page.data.map(({ id }) => id));
    }
    expect(ids).toEqual([10, 9, 8, 7, 6, 5, 4, 3, 2, 1].map((number) => `msg_${number}`));
  }
});

test("erasing leaves nothing of the conversation, and all of a user's own files", async () => {
  write('conversation.json', 'damaged');
  const messages = [{ role: 'user', content: 'Look.', images: ['data:image/png;base64,AAAA'] }];
  await commit('a', { messages, calls: [FAILED] });
  await saveSummary(await readFolder(folder), NOTES, staging);
  write('notes.md', 'mine');
  write('images/logo.png', 'mine');
  await eraseMemory(folder);
  const left = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  expect(left.toSorted()).toEqual(['images', 'images/logo.png', 'notes.md']);
});

test.each([
  ['setting aside', setMemoryAside],
  ['erasing', (path) => eraseMemory(path, { isUsers: true })],
])("%s spares a user's files that have a memory's names", async (_, empty) => {
  const list = (path) => readdirSync(path, { recursive: true, encoding: 'utf8' }).toSorted();
  const picture = `images/${'a'.repeat(64)}.png`;
  for (const name of ['state.json', 'summary.json', 'history/202601.json', picture])
    write(name, '{"pending":3}');
  for (const name of ['exact.json', 'semantic.json']) write(name, '[1]');
  const before = list(folder);
  expect(await empty(folder)).toBeUndefined();
  expect(list(folder)).toEqual(before);

  const messages = [{ role: 'user', content: 'Look.', images: ['data:image/png;base64,AAAA'] }];
  await commit('a', { messages, calls: [FAILED] });
  await saveSummary(await readFolder(folder), NOTES, staging);
  const { position, summary, lessons, messages: stored } = await readFolder(folder);
  const aside = await empty(folder);
  expect(list(folder).filter((name) => !name.startsWith('earlier'))).toEqual([
    'history',
    'history/202601.json',
    'images',
    picture,
    'state.json.bad',
  ]);
  if (empty !== setMemoryAside) return;
  expect(await readFolder(aside)).toMatchObject({ position, summary, lessons });
  expect(await attachImages(aside, stored)).toEqual(messages);
});
