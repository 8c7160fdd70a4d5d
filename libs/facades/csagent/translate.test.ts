import { expect, test } from '@jest/globals';
import { confirmations } from './confirmations.js';
import { frameOf } from './events.js';
import { resultOf } from './results.js';
import { NOT_STARTED, pendingAction, translate } from './translate.js';

const event = (type, data = {}) => ({ id: 1, type, job: 'job_1', at: '', data });
const started = (profile = 'code', reason = 'default') =>
  event('job.started', { model: 'big', profile, reason });
const step = event('step.started', { step: 1, max: 30 });
const replied = (text, names = [], model = 'big') =>
  event('model.replied', {
    text,
    model,
    tool_calls: names.map((name) => ({ id: name, name, arguments: { n: 1 } })),
  });
const required = (name, type = 'approval') =>
  event('action.required', { id: `act_${name}`, type, call_id: name, name });
const waiting = event('job.waiting');
const resolved = (name, outcome) => event('action.resolved', { id: `act_${name}`, outcome });
const began = (name) => event('tool.started', { call_id: name, name });
const ended = (name, status = 'ok', output = 'out') =>
  event('tool.ended', { call_id: name, name, status, output });
const failed = (code, message) => event('job.failed', { steps: 30, error: { code, message } });

/** What each of the events becomes. */
function told(events) {
  let progress = NOT_STARTED;
  return events.map((next) => {
    const [after, chatEvents] = translate(Object.freeze(progress), next, '/w');
    progress = after;
    return chatEvents.map(({ type, data }) => [type, data]);
  });
}

const call = (name) => ['call', { n: name, a: '{\n  "n": 1\n}' }];
const confirm = (tool) => ['confirm', { tool }];
const result = (r, e = false) => ['result', { r, e }];

/** Each row is an event, and what it becomes. */
const RUNS = {
  'an answer': [
    [event('job.queued')],
    [started()],
    [step, ['step', { n: 1, m: 30 }]],
    [event('text.delta', { text: 'He' })],
    [event('step.reset')],
    [replied('Hello'), ['thought', 'Hello'], ['model', 'big']],
    [event('job.completed'), ['done', 'Task complete.']],
  ],
  'a fallback model': [
    [started()],
    [replied('Hi', [], 'BIG'), ['thought', 'Hi'], ['model', 'big']],
    [replied('Hi', [], 'small'), ['thought', 'Hi'], ['model', 'big (served: small)']],
  ],
  'routing notices': [
    [started('chat', 'general question'), ['thought', '[model: big (chat: general question)]']],
    [
      started('code', "chat model 'c' reported unavailable"),
      ['thought', "[model: big (code: chat model 'c' reported unavailable)]"],
    ],
    [started('vision', 'image in the conversation')],
    [started('explicit', '--model')],
  ],
  'an answer that was cut off': [
    [event('warning', { code: 'reply_truncated', message: 'Cut.' }), ['warning', 'Cut.']],
    [event('job.completed'), ['done', 'Assistant finished.']],
  ],
  'an earlier reply that was cut off': [
    [event('warning', { code: 'reply_truncated', message: 'Cut.' }), ['warning', 'Cut.']],
    [step, ['step', { n: 1, m: 30 }]],
    [event('job.completed'), ['done', 'Task complete.']],
  ],
  'two approvals in one reply, asked in turn': [
    [replied(' \n', ['a', 'b', 'c'])],
    [required('a')],
    [required('c')],
    [waiting, call('a'), confirm('a')],
    [waiting],
    [resolved('a', 'allowed')],
    [began('a')],
    [ended('a'), result('out')],
    [began('b'), call('b')],
    [ended('b'), result('out')],
    [waiting, call('c'), confirm('c')],
    [resolved('c', 'rejected')],
    [ended('c', 'denied'), result('Tool call declined by user.')],
  ],
  'an approval that was given elsewhere before its turn': [
    [replied('', ['a'])],
    [required('a')],
    [resolved('a', 'allowed')],
    [began('a'), call('a')],
  ],
  'a call that is denied by rule, and one that nobody approves': [
    [replied('', ['a', 'b'])],
    [ended('a', 'denied', 'Not allowed.'), call('a'), result('Error: a - Not allowed.', true)],
    [required('b')],
    [waiting, call('b'), confirm('b')],
    [resolved('b', 'expired')],
    [ended('b', 'denied', 'Too late.'), result('Error: b - Too late.', true)],
  ],
  "a caller's tool, which is no confirmation": [
    [replied('', ['a'])],
    [required('a', 'tool')],
    [waiting],
  ],
  failures: [
    [failed('step_limit', ''), ['error', 'Reached maximum of 30 steps without completing.']],
    [
      failed('model_error', 'The model server answered 401: No.'),
      ['error', 'API error: API 401: No.'],
    ],
    [failed('model_error', 'Refused.'), ['error', 'API error: Refused.']],
    [
      failed('model_error', 'The model gave an empty reply.'),
      ['error', 'Empty response from API.'],
    ],
    [failed('time_limit', 'Out of time.'), ['error', 'Out of time.']],
    [event('job.cancelled', { error: null }), ['error', 'The run was cancelled.']],
  ],
};

test.each(Object.entries(RUNS))('translates %s', (_, rows) => {
  expect(told(rows.map(([next]) => next))).toEqual(rows.map(([, ...expected]) => expected));
});

test('only an action whose confirm has been sent is pending', async () => {
  const events = RUNS['two approvals in one reply, asked in turn'].map(([next]) => next);
  const pending = await Promise.all(events.map((_, at) => pendingAction(events.slice(0, at + 1))));
  expect(pending.map((id) => id?.slice(4) ?? '-').join('')).toBe('---aa-----c--');
});

test.each([
  ['sh', 'ok', '[exit code 3]\n', 'OK (exit 0):\n[exit code 3]'],
  ['sh', 'ok', '(no output)', 'OK (exit 0):'],
  ['sh', 'ok', '[dry-run] Tool not executed.', '[dry-run] Tool not executed.'],
  ['git_log', 'error', '[exit code 1]\nx\n[exit code 128]', 'Error (exit 128):\n[exit code 1]\nx'],
  [
    'sh',
    'error',
    'x\n[The command timed out after 60 s and was killed.]',
    'Error: command timed out (60s).',
  ],
  ['sh', 'interrupted', 'Unknown.', 'Error: sh - Unknown.'],
  ['read_file', 'ok', 'Error: only text', 'Error: only text'],
  ['list_dir', 'ok', '(empty folder)', '(empty)'],
  [
    'list_dir',
    'ok',
    'a (1) (2048 bytes)\nb/\nb/.c/\nb/.c/d (1 bytes)\ne (3145728 bytes)\n[There is more.]',
    '[DIR]  b/\n[FILE] a (1)  (2 KB)\n[FILE] e  (3 MB)\n[There is more.]',
  ],
  ['mcp_x', 'error', "Error: MCP tool 'mcp_x' failed: no", "Error: MCP tool 'mcp_x' failed: no"],
])('words %s, %s: %j', (name, status, output, r) => {
  expect(resultOf({ name, status, output }, {}, '/w')).toEqual({ r, e: status !== 'ok' });
});

test('a frame is one line of ASCII, with its keys in order', () => {
  expect(frameOf(7, { data: 'é\n😀\u2028\x7f', type: 'thought' })).toBe(
    'data: {"id":7,"type":"thought","data":"\\u00E9\\n\\uD83D\\uDE00\\u2028\\u007F"}\n\n',
  );
});

test("the marked tools ask, unless the agent's file says otherwise", () => {
  const approvals = { write_file: 'allow', 'git_*': 'deny' };
  expect(Object.keys(confirmations({ approvals, yolo: false }))).toEqual([
    'edit_file',
    'move_file',
    'delete_file',
    'unzip',
    'save_attachment',
  ]);
  expect(confirmations({ approvals, yolo: true })).toEqual({});
});
