import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { events } from '../../../test/support/events.js';
import { submitWithTask } from './task.js';

const { ended, completed, cancelled, failed } = events;

beforeEach(() => jest.useFakeTimers({ now: new Date('2026-01-05T23:59:30Z') }));
afterEach(() => jest.useRealTimers());

/** Submits a job with these events, and follows it a minute and a half later. */
async function runTask(name, log, write) {
  const files = {};
  const items = [];
  let request;
  const errand = {
    jobs: { create: async (given) => (request = given), events: () => log },
    sessions: { get: async () => ({ id: 'ses_1' }) },
    files: { write: write ?? (async (_, path, text) => (files[path.split('/').at(-1)] = text)) },
  };
  const { follow } = await submitWithTask(errand, { prompt: 'Go.' }, name);
  jest.advanceTimersByTime(90_000);
  await follow({ onItem: (item) => items.push(item) });
  return { request, files, items };
}

test.each([
  ['Fix  the Bug!', 'fix-the-bug'],
  ['../../Été 2', 'été-2'],
  ['?!', 'task'],
  ['𝐀'.repeat(100), '𝐀'.repeat(60)],
])('the task %j has the slug %j', async (name, slug) => {
  const { request } = await runTask(name, [completed]);
  expect(request.files.map(({ path }) => path)).toEqual(
    ['task.json', 'PLAN.md', 'SUBTASKS.md', 'PROGRESS.md'].map(
      (base) => `.csagent/tasks/${slug}-2026-01-05/${base}`,
    ),
  );
});

test.each([
  ['complete', completed],
  ['incomplete', failed('step_limit', '')],
  ['incomplete', cancelled],
])('each call is an entry, and the task ends as %s (%#)', async (status, end) => {
  const log = [ended('sh', 'ok', 'a\n## b'), ended('sh', 'error', 'no'), end];
  const { files } = await runTask('t', log);
  expect(files['PROGRESS.md'].split('\n\n')).toEqual([
    '\uFEFF# Progress',
    '## 2026-01-05 23:59 — start\nStatus: in_progress',
    '## 2026-01-06 00:01 — step 1\nStatus: done\nsh: a ## b',
    '## 2026-01-06 00:01 — step 2\nStatus: failed\nsh: no',
    `## 2026-01-06 00:01 — final\nStatus: ${status}\n`,
  ]);
  expect(JSON.parse(files['task.json'].slice(1))).toEqual({
    id: expect.stringMatching(/^[0-9a-f]{32}$/),
    slug: 't',
    date: '2026-01-05',
    goal: 'Go.',
    status,
    created_at: '2026-01-05 23:59',
    finished_at: '2026-01-06 00:01',
  });
});

test('a job that never started writes nothing', async () => {
  const end = { ...cancelled, data: { ...cancelled.data, started_at: null } };
  expect((await runTask('t', [end])).files).toEqual({});
});

test('files that cannot be written give one warning', async () => {
  const { items } = await runTask('t', [ended('sh'), completed], () =>
    Promise.reject(new Error('Full.')),
  );
  expect(items).toMatchObject([
    { type: 'warning', message: "The task's files were not updated: Full." },
    { type: 'call' },
    { type: 'end' },
  ]);
});
