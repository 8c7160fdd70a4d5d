import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { events } from '../../test/support/events.js';
import { callTitle, hasResult, summarizeTurn, Transcript } from './transcript.js';

const { started, step, text, reset, replied, required, resolved, began, ended, waiting } = events;
const { childRequired, childResolved, warning, completed, cancelled } = events;

function resolvedBy(by, id) {
  const event = resolved(id);
  return { ...event, data: { ...event.data, by } };
}

function freeze(value) {
  if (typeof value === 'object' && value) Object.values(value).forEach(freeze);
  return Object.freeze(value);
}

/** The items of each event. Events and items are frozen, so the fold cannot change them. */
function fold(log) {
  const transcript = new Transcript();
  return log.map((event) => freeze(transcript.add(freeze(event))));
}

function brief(item) {
  if (item.type === 'call') return `${item.isNew ? 'new ' : ''}${item.call.id} ${item.call.status}`;
  if (item.type === 'action') return `ask ${item.call.id} at ${item.action.job}`;
  if (item.type === 'settled') return `settled ${item.actionId}`;
  if (item.type === 'decision') return `${item.by} decides ${item.call.id}`;
  if (item.type === 'retraction') return `retract ${item.characters}`;
  return item.type === 'end' && item.truncated ? 'end, cut' : item.type;
}

/** Each row is an event, and the items that it adds. */
const STORIES = {
  'only the text of the reply that broke off is retracted': [
    [text('One.'), 'text'],
    [replied('One.'), 'reply'],
    [text('Tw'), 'text'],
    [text('o'), 'text'],
    [reset, 'retract 3'],
    [reset, 'retract 0'],
  ],
  'an approval is asked when the calls before it have ended': [
    [replied('', ['a', 'b', 'c']), 'reply'],
    [required('a'), 'new a pending', 'ask a at job_1'],
    [required('c')],
    [waiting, 'wait'],
    [resolved('a'), 'settled act_a'],
    [began('a'), 'a running'],
    [ended('a'), 'a ok'],
    [began('b'), 'new b running'],
    [ended('b'), 'b ok', 'new c pending', 'ask c at job_1'],
    [waiting, 'wait'],
  ],
  'an approval that is settled before its turn is never asked': [
    [replied('', ['a', 'b']), 'reply'],
    [required('a'), 'new a pending', 'ask a at job_1'],
    [required('b')],
    [resolved('b')],
    [resolved('a'), 'settled act_a'],
    [ended('a', 'denied'), 'a denied'],
    [ended('b', 'denied'), 'new b denied'],
  ],
  'who answered an approval is told, also before its turn': [
    [replied('', ['a', 'b']), 'reply'],
    [required('a'), 'new a pending', 'ask a at job_1'],
    [required('b')],
    [resolvedBy('ann', 'b'), 'ann decides b'],
    [resolvedBy('bob', 'a'), 'bob decides a', 'settled act_a'],
  ],
  "calls of the caller's tools are handed out together": [
    [replied('', ['a', 'b']), 'reply'],
    [began('a'), 'new a running'],
    [required('a', 'tool'), 'ask a at job_1'],
    [began('b'), 'new b running'],
    [required('b', 'tool'), 'ask b at job_1'],
  ],
  'a cancel withdraws the open question, and asks no other': [
    [replied('', ['a', 'b']), 'reply'],
    [required('a'), 'new a pending', 'ask a at job_1'],
    [required('b')],
    [ended('a', 'interrupted'), 'settled act_a', 'a interrupted'],
    [ended('b', 'interrupted'), 'new b interrupted'],
    [cancelled, 'end'],
  ],
  'a job that goes on after an interrupted call asks when it waits': [
    [replied('', ['a', 'b']), 'reply'],
    [required('a'), 'new a pending', 'ask a at job_1'],
    [required('b')],
    [resolved('a'), 'settled act_a'],
    [ended('a', 'interrupted'), 'a interrupted'],
    [waiting, 'new b pending', 'ask b at job_1', 'wait'],
  ],
  "a child's action is not mistaken for a call with the same id": [
    [replied('', ['a', 'b']), 'reply'],
    [childRequired('a'), 'ask job_2/a at job_2'],
    [ended('a'), 'new a ok'],
    [childResolved('a'), 'settled act_child_a'],
  ],
  'the end tells that the last reply was cut off': [
    [warning('reply_truncated'), 'warning'],
    [completed, 'end, cut'],
  ],
  'an earlier reply that was cut off does not count': [
    [warning('reply_truncated'), 'warning'],
    [step, 'step'],
    [completed, 'end'],
  ],
  'a cut reply that another model has replaced does not count': [
    [warning('reply_truncated'), 'warning'],
    [reset, 'retract 0'],
    [completed, 'end'],
  ],
  'how a job ran is told too': [
    [{ ...waiting, type: 'job.queued', data: {} }, 'wait'],
    [
      { ...waiting, type: 'job.resumed', data: { worker: 'w', reason: 'worker_lost' } },
      'resumption',
    ],
    [{ ...waiting, type: 'context.changed', data: { reason: 'summarised' } }, 'context'],
    [{ ...waiting, type: 'push.ended', data: { branch: 'b', commit: 'c' } }, 'push'],
    [{ ...waiting, type: 'pull_request.ready', data: { url: 'https://a.test' } }, 'pull_request'],
  ],
  'an event of a newer errand adds nothing': [[{ ...waiting, type: 'job.praised' }]],
};

test.each(Object.entries(STORIES))('%s', (_, rows) => {
  const items = fold(rows.map(([event]) => event));
  expect(items.map((added) => added.map(brief))).toEqual(rows.map(([, ...expected]) => expected));
});

test("a call has its tool's label and its result's details, and a reply both models", () => {
  const call = { id: 'a', name: 'sh', arguments: { cmd: 'ls' }, kind: 'execute', subject: 'ls' };
  const log = [started(), replied('Hi', [call], 'small'), ended('a', 'ok', 'x', { exit_code: 0 })];
  const items = fold(log).flat();
  expect(items).toMatchObject([
    { type: 'start', job: 'job_1', model: 'big' },
    { type: 'reply', text: 'Hi', model: 'small', requested: 'big' },
    { call: { ...call, status: 'ok', output: 'x', details: { exit_code: 0 } } },
  ]);
  expect(callTitle(items[2].call)).toBe('sh: ls');
});

test.each([
  [{}, 'a'],
  [{ n: 'x  y' }, 'a: {"n":"x y"}'],
  [{ n: 'x'.repeat(500) }, `a: {"n":"${'x'.repeat(191)}…`],
])('a call with no label is named by its arguments (%#)', (input, title) => {
  const [, [{ call }]] = fold([
    replied('', [{ id: 'a', name: 'a', arguments: input }]),
    began('a'),
  ]);
  expect([callTitle(call), call.kind, call.details]).toEqual([title, 'other', {}]);
});

test.each([
  ['sh', undefined, 'execute'],
  ['git_commit', undefined, 'execute'],
  ['write_file', undefined, 'edit'],
  ['read_and_erase', undefined, 'other'],
  ['read_file', 'other', 'other'],
])('a call of %s whose event has the kind %s is asked about as %s', (name, kind, expected) => {
  const log = [replied('', [{ id: name, name, arguments: {}, kind }]), required(name)];
  expect(fold(log).flat().at(-1)).toMatchObject({ type: 'action', call: { kind: expected } });
});

test("a child's command is one even if the child's events cannot tell", () => {
  expect(fold([childRequired('sh')])).toMatchObject([[{ call: { kind: 'execute' } }]]);
});

test.each([
  ['model_error', true, 'max_tokens'],
  ['model_error', false, undefined],
  ['check_failed', true, undefined],
])('a job that failed with %s, cut off: %s, has the stop reason %s', (code, truncated, reason) => {
  const job = { status: 'failed', error: { code }, usage: {} };
  expect(summarizeTurn({ job, truncated }).stopReason).toBe(reason);
});

describe('in any job', () => {
  const pieces = fc.array(fc.string({ unit: 'grapheme', maxLength: 3 }), { maxLength: 3 });
  const anyStep = fc.record({
    attempts: fc.array(pieces, { minLength: 1, maxLength: 3 }),
    calls: fc.array(fc.constantFrom('free', 'asks', 'settled early', 'caller', 'delegates'), {
      maxLength: 4,
    }),
  });

  /** The events of one step, in the order in which the loop writes them. */
  function* play({ attempts, calls }, number) {
    const name = (index) => `${number}.${index}`;
    const named = (...kinds) => calls.flatMap((kind, at) => (kinds.includes(kind) ? name(at) : []));
    const asking = named('asks', 'settled early');
    yield step;
    for (const [index, attempt] of attempts.entries()) {
      if (index > 0) yield reset;
      yield* attempt.map(text);
    }
    yield replied(
      attempts.at(-1).join(''),
      calls.map((_, at) => name(at)),
    );
    for (const [at, kind] of calls.entries()) {
      const id = name(at);
      if (id === asking[0]) {
        yield* asking.map((call) => required(call));
        yield* named('settled early').map(resolved);
      }
      if (kind === 'asks') yield* [waiting, resolved(id)];
      yield began(id);
      if (kind === 'caller') yield* [required(id, 'tool'), waiting, resolved(id)];
      if (kind === 'delegates') yield* [waiting, childRequired(id), childResolved(id)];
      yield ended(id);
    }
  }

  /** A log that a cancel cuts at any point, with its open calls closed as the engines close them. */
  const anyLog = fc.tuple(fc.array(anyStep, { maxLength: 4 }), fc.nat(80)).map(([steps, cut]) => {
    const log = steps.flatMap((one, number) => [...play(one, number)]).slice(0, cut);
    const closed = new Set(log.map(({ type, data }) => type === 'tool.ended' && data.call_id));
    const open = log
      .flatMap(({ data }) => data.tool_calls ?? [])
      .filter(({ id }) => !closed.has(id));
    return [...log, ...open.map(({ id }) => ended(id, 'interrupted')), cancelled];
  });

  const forAnyLog = (check) => fc.assert(fc.property(anyLog, check), { seed: 11, numRuns: 300 });

  test('the text that stands at each reply is the replies so far', () => {
    forAnyLog((log) => {
      let [shown, replies] = ['', ''];
      for (const item of fold(log).flat()) {
        if (item.type === 'text') shown += item.text;
        if (item.type === 'retraction') shown = shown.slice(0, shown.length - item.characters);
        if (item.type !== 'reply') continue;
        replies += item.text;
        expect(shown).toBe(replies);
      }
    });
  });

  test('each call is new in its first item only, and has its result in its last only', () => {
    forAnyLog((log) => {
      const items = fold(log).flat();
      for (const { id } of log.flatMap(({ data }) => data.tool_calls ?? [])) {
        const own = items.filter(({ type, call }) => type === 'call' && call.id === id);
        expect(own).not.toEqual([]);
        expect(own.map(({ isNew, call }) => [isNew, hasResult(call)])).toEqual(
          own.map((_, at) => [at === 0, at === own.length - 1]),
        );
      }
    });
  });

  test('a reader has exactly the question that the job waits on, and each once', () => {
    forAnyLog((log) => {
      const open = new Set();
      const asked = [];
      for (const [at, items] of fold(log).entries()) {
        for (const item of items) {
          if (item.type === 'action') asked.push(item.action.id);
          if (item.type === 'action') open.add(item.action.id);
          if (item.type === 'settled') open.delete(item.actionId);
        }
        const next = log[at + 1];
        if (log[at].type !== 'job.waiting' || next.type !== 'action.resolved') continue;
        expect([...open]).toEqual([next.data.id]);
      }
      expect(asked).toEqual([...new Set(asked)]);
      expect([...open].filter((id) => !id.startsWith('act_child'))).toEqual([]);
    });
  });
});
