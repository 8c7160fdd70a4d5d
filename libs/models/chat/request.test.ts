import { expect, test } from '@jest/globals';
import { learnQuirk } from '../quirks.js';
import { buildRequestBody } from './request.js';

const SIGNATURE = { google: { thought_signature: 'abc' } };
const DETAILS = [{ type: 'reasoning.encrypted', data: 'xyz' }];

/** The assistant's two messages as they are sent: one with a call, and an answer. */
function sent(quirks, { extra_content, ...reasoning }) {
  const call = {
    id: 'a',
    type: 'function',
    function: { name: 'sh', arguments: '{}' },
    extra_content,
  };
  const messages = [
    { role: 'user', content: 'Go.' },
    { role: 'assistant', content: null, tool_calls: [call], ...reasoning },
    { role: 'tool', tool_call_id: 'a', content: 'ok' },
    { role: 'assistant', content: 'Done.', ...reasoning },
  ];
  return buildRequestBody({ model: 'm', instructions: '', tools: [], messages }, quirks)
    .messages.filter(({ role }) => role === 'assistant')
    .map(({ reasoning_content, reasoning_details, tool_calls }) => ({
      reasoning_content,
      reasoning_details,
      signature: tool_calls?.[0].extra_content?.google.thought_signature,
    }));
}

const THOUGHT = { reasoning_content: 'hm' };
const BLANK = { reasoning_content: ' ' };

test.each([
  [{}, THOUGHT, [THOUGHT, {}]],
  [{}, { ...THOUGHT, reasoning_details: DETAILS }, [{ reasoning_details: DETAILS }, {}]],
  [{ needsReasoning: true }, THOUGHT, [THOUGHT, THOUGHT]],
  [{ needsReasoning: true }, {}, [BLANK, BLANK]],
  [{}, { extra_content: SIGNATURE }, [{ signature: 'abc' }, {}]],
  [{ needsSignatures: true }, { extra_content: SIGNATURE }, [{ signature: 'abc' }, {}]],
  [{ needsSignatures: true }, {}, [{ signature: 'skip_thought_signature_validator' }, {}]],
  [{ bareHistory: true }, { ...THOUGHT, extra_content: SIGNATURE }, [{}, {}]],
])('with the quirks %j, %j goes back as %j', (quirks, stored, expected) => {
  expect(sent(quirks, stored)).toEqual(expected);
});

test.each([
  ['max_tokens', 'max_completion_tokens'],
  ['max_completion_tokens', 'max_tokens'],
])('a refused %s is sent as %s, and is never dropped', (given, renamed) => {
  const options = { [given]: 9 };
  const quirks = learnQuirk(`Unsupported parameter: '${given}'`, {}, options);
  const body = buildRequestBody(
    { model: 'm', instructions: '', tools: [], messages: [], options },
    quirks,
  );
  expect([body[given], body[renamed]]).toEqual([undefined, 9]);
  expect(
    learnQuirk(`Unsupported parameter: '${renamed}'`, quirks, { [renamed]: 9 }),
  ).toBeUndefined();
});
