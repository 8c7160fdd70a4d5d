import { expect, test } from '@jest/globals';
import { readHistory } from './history.js';

async function* newestFirst(items) {
  yield* items.toReversed();
}

test('a history has each turn once and in order, whichever record it is in', async () => {
  const messages = [null, null, 'job_1', 'job_2', 'job_4', null]
    .flatMap((job) => ['user', 'assistant'].map((role) => ({ job, role })))
    .map((message, index) => ({ ...message, id: `msg_${index + 1}` }));
  const jobs = [
    { id: 'job_2', status: 'completed' },
    { id: 'job_3', status: 'failed' },
    { id: 'job_4', status: 'cancelled' },
    { id: 'job_5', status: 'running' },
  ];
  const errand = {
    sessions: { messages: () => newestFirst(messages) },
    jobs: { list: () => newestFirst(jobs) },
  };
  const turns = [];
  for await (const turn of readHistory(errand, { name: 'a' }))
    turns.unshift([turn.id, turn.job?.status, turn.messages.length]);
  expect(turns).toEqual([
    ['msg_1', undefined, 2],
    ['msg_3', undefined, 2],
    ['job_1', undefined, 2],
    ['job_2', 'completed', 2],
    ['job_3', 'failed', 0],
    ['job_4', 'cancelled', 2],
    ['msg_11', undefined, 2],
    ['job_5', 'running', 0],
  ]);
});
