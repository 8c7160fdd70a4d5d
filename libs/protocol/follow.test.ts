import { PassThrough } from 'node:stream';
import { expect, test } from '@jest/globals';
import { gate } from '../../test/support/basics.js';
import { events } from '../../test/support/events.js';
import { Refusal } from './errors.js';
import { followJob } from './follow.js';

// These are the races that a real job meets too rarely to test. test/sdk.test.ts follows real ones.

const { replied, required, resolved, completed } = events;

/** A job whose log the test writes, and whose actions of these calls are open. */
function scriptJob(openCalls, answer) {
  const log = new PassThrough({ objectMode: true });
  const jobs = {
    events: (_, { signal }) => (
      signal.addEventListener('abort', () => log.destroy(signal.reason)),
      log
    ),
    get: async () => ({ status: 'waiting', actions: openCalls.map((id) => ({ id: `act_${id}` })) }),
    answer,
  };
  return { jobs, write: (...added) => added.forEach((event) => log.write(event)) };
}

const allow = async () => ({ decision: 'allow' });

test('asks about one action at a time, and passes over those that were settled elsewhere', async () => {
  const asked = [];
  const [askedB, answeredD] = [gate(), gate()];
  const { jobs, write } = scriptJob(['b', 'c', 'd'], async (_, action) => {
    if (action === 'act_c') throw new Refusal('conflict', 'Another answer came first.');
    answeredD.open();
  });
  const following = followJob(jobs, 'job_1', {
    ask(_, call, settled) {
      asked.push([call.id, settled]);
      askedB.open();
      return call.id === 'b' ? new Promise(() => undefined) : allow();
    },
  });
  write(...['a', 'b', 'c', 'd'].map((call) => required(call, 'tool')));
  await askedB.opened;
  expect(asked).toHaveLength(1);
  write(resolved('b'));
  await answeredD.opened;
  write(completed);
  expect((await following).job.status).toBe('completed');
  expect(asked.map(([id, { aborted }]) => `${id} ${aborted}`)).toEqual([
    'b true',
    'c true',
    'd true',
  ]);
});

test.each([
  ['a question', () => Promise.reject(new Error('Broken.')), undefined],
  ['an answer', allow, () => Promise.reject(new Error('Broken.'))],
])('%s that fails ends the following with its error', async (_, ask, answer) => {
  const { jobs, write } = scriptJob(['a'], answer);
  write(replied('', ['a']), required('a'));
  await expect(followJob(jobs, 'job_1', { ask })).rejects.toThrow('Broken.');
});

test('an abort ends the wait for a slow reader', async () => {
  const leaving = new AbortController();
  const onItem = () => new Promise(() => leaving.abort('left'));
  const jobs = { events: () => [replied('Hi')] };
  await expect(followJob(jobs, 'job_1', { onItem, signal: leaving.signal })).rejects.toBe('left');
});

test('after a cancel no answer is sent, and a cancel that fails is an error', async () => {
  const cancel = new AbortController();
  const answered = [];
  const { jobs, write } = scriptJob(['a', 'b'], async (_, action) => answered.push(action));
  const askedB = gate();
  jobs.cancel = () => askedB.opened.then(() => Promise.reject(new Error('Down.')));
  const ask = (_, call) => (call.id === 'a' ? cancel.abort() : askedB.open(), allow());
  write(required('a', 'tool'), required('b', 'tool'));
  await expect(followJob(jobs, 'job_1', { ask, cancel: cancel.signal })).rejects.toThrow('Down.');
  expect(answered).toEqual([]);
});

test('events that stop before the end are an error', async () => {
  await expect(followJob({ events: () => [] }, 'job_1')).rejects.toThrow('before the job ended');
});
