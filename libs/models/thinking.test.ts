import { expect, test } from '@jest/globals';
import { chooseFormat } from './formats.js';
import { switchThinking } from './thinking.js';

const BUDGET = { type: 'enabled', budget_tokens: 2000 };

test.each([
  ['chat', true, {}, { reasoning_effort: 'medium' }],
  ['chat', true, { reasoning_effort: 'high' }, { reasoning_effort: 'high' }],
  ['chat', false, { reasoning_effort: 'high' }, { reasoning_effort: 'none' }],
  ['chat', undefined, {}, {}],
  ['responses', true, {}, { reasoning: { effort: 'medium', summary: 'auto' } }],
  [
    'responses',
    true,
    { reasoning: { effort: 'low' } },
    { reasoning: { effort: 'low', summary: 'auto' } },
  ],
  ['responses', false, { reasoning: { effort: 'high' } }, { reasoning: { effort: 'none' } }],
  ['anthropic', true, { thinking: { type: 'disabled' } }, { thinking: { type: 'adaptive' } }],
  ['anthropic', true, { thinking: BUDGET }, { thinking: BUDGET }],
  ['anthropic', false, { thinking: BUDGET }, { thinking: { type: 'disabled' } }],
])('in %s, think: %s over the options %j sends %j', (api, think, configured, expected) => {
  const options = switchThinking(configured, think, api);
  const { reasoning_effort, reasoning, thinking } = chooseFormat(api, {}).selectOptions(
    { options, tools: [] },
    {},
  );
  expect({ reasoning_effort, reasoning, thinking }).toEqual(expected);
});
