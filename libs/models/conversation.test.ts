import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { OUTCOME_UNKNOWN } from '#agent';
import { ChatRequest } from '../../test/support/scripted-model.js';
import { repairConversation } from './conversation.js';

const user = (content) => ({ role: 'user', content });
const result = (id, content = `result ${id}`) => ({ role: 'tool', tool_call_id: id, content });
const calls = (...ids) => ({
  role: 'assistant',
  content: null,
  tool_calls: ids.map((id) => ({
    id,
    type: 'function',
    function: { name: 'sh', arguments: '{}' },
  })),
});

test('an unanswered call gets a result, a stray result goes, and a user never follows a tool', () => {
  const stored = [
    user('one'),
    calls('a', 'b'),
    result('a'),
    result('z'),
    user('two'),
    user('three'),
  ];
  expect(repairConversation(stored)).toEqual([
    user('one'),
    calls('a', 'b'),
    result('a'),
    result('b', OUTCOME_UNKNOWN),
    { role: 'assistant', content: '(stopped)' },
    user('two\n\nthree'),
  ]);
  expect(stored[4]).toEqual(user('two'));
});

test('whichever messages a conversation has lost, a strict server takes it', () => {
  const turn = (n) => [
    user(`turn ${n} \uD83D`),
    calls(`a${n}`, `b${n}`),
    result(`a${n}`),
    result(`b${n}`, ''),
    calls(`c${n}`),
    result(`c${n}`),
    { role: 'assistant', content: n % 2 ? 'Done.' : '' },
  ];
  fc.assert(
    fc.property(fc.subarray([1, 2, 3].flatMap(turn)), (kept) => {
      const messages = repairConversation([...kept, user('now')]);
      expect(ChatRequest.safeParse({ model: 'm', stream: true, messages }).error).toBeUndefined();
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  ['two users', [user('a'), user('b')]],
  ['a user after a tool', [user('a'), calls('x'), result('x'), user('b')]],
  ['a call with no result', [user('a'), calls('x', 'y'), result('x')]],
  [
    'a second system message',
    [{ role: 'system', content: 'a' }, { role: 'system', content: 'b' }, user('c')],
  ],
])('the strict server refuses %s', (_, messages) => {
  expect(ChatRequest.safeParse({ model: 'm', stream: true, messages }).success).toBe(false);
});
