import { execFileSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { JobRequest, NO_USAGE } from '#protocol';
import { toCurl } from './curl.js';
import { EMPTY_DRAFT, toRequest } from './draft.js';
import { applyChanges } from './live-list.js';
import { measureSpans, Timeline, withStart } from './timeline.js';

/** Each entry is an event's second, type and data. */
function fold(...entries) {
  const timeline = new Timeline();
  for (const [index, [second, type, data = {}]] of entries.entries()) {
    timeline.add({
      id: index + 1,
      job: 'job_1',
      at: new Date(second * 1000).toISOString(),
      type,
      data,
    });
  }
  return timeline.read();
}

const secondsIn = ({ spans }, lane) =>
  measureSpans(
    spans.filter((span) => span.lane === lane),
    0,
  ) / 1000;
const reply = (text, tool_calls = []) => ({
  step: 1,
  text,
  model: 'm',
  usage: NO_USAGE,
  tool_calls,
});

test('a takeover shows, and the text of the lost attempt does not', () => {
  const { rows } = fold(
    [0, 'step.started', { step: 1 }],
    [1, 'text.delta', { text: 'Lost' }],
    [9, 'job.resumed', { reason: 'worker_lost', worker: 'second' }],
    [9, 'step.reset', { reason: 'worker_lost' }],
    [10, 'text.delta', { text: 'Ke' }],
    [11, 'text.delta', { text: 'pt' }],
  );
  expect(rows.map((row) => row.note?.type ?? row.text)).toEqual([
    '',
    'resumption',
    'retraction',
    'Kept',
  ]);
});

test("an outage is not the model's time", () => {
  const state = fold(
    [0, 'step.started', { step: 1 }],
    [2, 'job.waiting'],
    [60, 'job.resumed', { reason: 'model' }],
    [60, 'step.reset', { reason: 'The model is back.' }],
    [63, 'model.replied', reply('Hello')],
  );
  expect([secondsIn(state, 'model'), secondsIn(state, 'waiting')]).toEqual([5, 58]);
});

test('time goes to the queue, the set-up, the model, an approval and a tool', () => {
  const call = { call_id: 'c', name: 'sh', arguments: {} };
  const state = fold(
    [0, 'job.queued'],
    [7, 'setup.ended', { passed: true, output: '' }],
    [7, 'job.started', { model: 'm' }],
    [7, 'step.started', { step: 1 }],
    [10, 'model.replied', reply('', [{ ...call, id: 'c' }])],
    [10, 'action.required', { ...call, id: 'a', type: 'approval' }],
    [10, 'job.waiting'],
    [70, 'action.resolved', { id: 'a', outcome: 'allowed', by: 'k' }],
    [70, 'job.resumed', { reason: 'action' }],
    [70, 'tool.started', call],
    [74, 'tool.ended', { ...call, status: 'ok', output: '', duration_ms: 0 }],
  );
  const started = withStart(state, 5000);
  const lanes = ['waiting', 'checks', 'model', 'tools'];
  expect(lanes.map((lane) => secondsIn(started, lane))).toEqual([65, 2, 3, 4]);
  expect(state.rows.filter(({ type }) => type === 'call')).toMatchObject([{ durationMs: 4000 }]);
  expect(state.actions).toEqual([]);
});

test('after any changes, a loaded list is the start of what the server would list', () => {
  const jobs = fc.array(fc.record({ id: fc.stringMatching(/^[a-h]$/), fits: fc.boolean() }));
  const list = (history) =>
    [...new Map(history.map((job) => [job.id, job])).values()]
      .filter(({ fits }) => fits)
      .toSorted((a, b) => b.id.localeCompare(a.id));
  const agrees = fc.property(
    jobs,
    jobs,
    fc.integer({ min: 1, max: 8 }),
    (before, changes, size) => {
      const loaded = list(before).slice(0, size);
      const hasMore = loaded.length === size;
      const expected = list([...before, ...changes]).filter(
        ({ id }) => !hasMore || id >= loaded.at(-1).id,
      );
      expect(applyChanges(loaded, changes, ({ fits }) => fits, hasMore)).toEqual(expected);
    },
  );
  fc.assert(agrees, { seed: 17 });
});

test('a shell gives curl the very request, without its secrets', () => {
  const prompt = 'it\'s $(echo run) `id` "$HOME" \\n!\n\u001B[2J\u009B\u202E\u{E0041}';
  const { env: _, ...kept } = JobRequest.parse({
    prompt,
    priority: 3,
    webhook: 'https://h.test/secret',
  });
  const { command, omitted } = toCurl("http://errand.test/a'b/v1/jobs", {
    ...kept,
    erased: ['env.TOKEN'],
  });
  expect(command).toMatch(/^[ -~\n]*$/);
  expect(omitted).toEqual(['webhook', 'env.TOKEN']);

  const script = `curl() { printf '%s\\0' "$@"; }; ERRAND_API_KEY=k; ${command}`;
  const [url, , header, , , , body] = execFileSync('sh', ['-c', script], {
    encoding: 'utf8',
  }).split('\0');
  expect([url, header]).toEqual(["http://errand.test/a'b/v1/jobs", 'Authorization: Bearer k']);
  expect(JSON.parse(body)).toEqual({ prompt, priority: 3 });
});

test.each([
  [{ prompt: ' ' }, 'prompt'],
  [{ 'repo.token': 't' }, 'repo.url'],
  [{ 'check.protect': 'test/**' }, 'check.command'],
  [{ 'push.pull_request': 'yes' }, 'push.branch'],
  [{ 'limits.steps': '1.5' }, 'limits.steps'],
  [{ result_schema: '[]' }, 'result_schema'],
])('the form %j is refused at %s', (fields, param) => {
  expect(() => toRequest({ ...EMPTY_DRAFT, prompt: 'Go.', ...fields }, [])).toThrow(
    expect.objectContaining({ param }),
  );
});
