import { expect, test } from '@jest/globals';
import { Turn } from './turn.js';

const call = (id, status, output = '') => ({
  type: 'call',
  call: { id, name: id, arguments: { path: id, lines: 2 }, status, output },
});

test('calls that run together are shown one after another, each with its own output', () => {
  const turn = new Turn();
  const items = [
    call('a', 'running'),
    call('b', 'running'),
    call('b', 'ok', 'B'),
    call('a', 'ok', 'A'),
  ];
  const events = items.flatMap((item) => turn.add(item));
  expect(events.map(({ type, name, content }) => `${type} ${name ?? content}`).join(', ')).toBe(
    'tool_start a, tool_output A, tool_end a, tool_start b, tool_output B, tool_end b',
  );
  expect(turn.tools[0].args).toBe('{"path":"a","lines":2}');
});

test('a reply that starts again is marked in the stream, and left out of the answer', () => {
  const turn = new Turn();
  const events = [
    { type: 'reasoning', text: 'Lost.' },
    { type: 'text', text: 'No' },
    { type: 'retraction', characters: 2 },
    { type: 'text', text: 'Yes' },
    { type: 'reply', text: 'Yes' },
  ].flatMap((item) => turn.add(item));
  expect(events.map(({ content }) => content).join('')).toMatch(/No\s+\[.*starts again.*\]\s+Yes/);
  expect(turn).toMatchObject({ replies: ['Yes'], thinking: [] });
});
