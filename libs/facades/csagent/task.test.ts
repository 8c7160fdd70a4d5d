import { expect, test } from '@jest/globals';
import { openTask } from './old-task.js';

const NOW = new Date('2026-01-05T23:59:30Z');
const at = '2026-01-06T00:01:00.000Z';
const ended = (status, output) => ({
  type: 'tool.ended',
  at,
  data: { name: 'sh', status, output },
});

test.each([
  ['Fix  the Bug!', 'fix-the-bug'],
  ['../../Été 2', 'été-2'],
  ['?!', 'task'],
  ['𝐀'.repeat(100), '𝐀'.repeat(60)],
])('the task %j has the slug %j', (name, slug) => {
  expect(openTask(name, 'Go.', NOW).files.map(({ path }) => path)).toEqual(
    ['task.json', 'PLAN.md', 'SUBTASKS.md', 'PROGRESS.md'].map(
      (base) => `.csagent/tasks/${slug}-2026-01-05/${base}`,
    ),
  );
});

test.each([
  ['job.completed', 'complete'],
  ['job.failed', 'incomplete'],
  ['job.cancelled', 'incomplete'],
])('each call is an entry, and %s ends the task as %s', async (type, status) => {
  const task = openTask('t', 'Go.', NOW);
  const files = {};
  const save = async ({ path, content }) => (files[path.split('/').at(-1)] = content);
  for (const event of [ended('ok', 'a\n## b'), ended('error', 'no'), { type, at }]) {
    expect(await task.record(event, save)).toEqual([]);
  }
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

test('files that cannot be written give one warning', async () => {
  const task = openTask('t', 'Go.', NOW);
  const record = () => task.record(ended('ok', ''), () => Promise.reject(new Error('Full.')));
  expect([await record(), await record()]).toMatchObject([
    [{ type: 'warning', data: { message: "The task's files were not updated: Full." } }],
    [],
  ]);
});
