import { expect, jest, test } from '@jest/globals';
import * as fc from 'fast-check';
import { until } from '../../../test/support/basics.js';
import { openScreen } from '../../../test/support/screen.js';
import { streamMarkdown } from './markdown/stream.js';
import { createPrinter } from './printer.js';
import { createView } from './view.js';

process.env.TERM = 'xterm';
delete process.env.NO_COLOR;

const plain = (columns) => ({ columns, paint: (_, text) => text });

function renderWhole(text, layout = plain(40)) {
  const stream = streamMarkdown();
  stream.add(text);
  return stream.end(layout);
}

const SAMPLE = `# Plan

Use **bold** and \`code\`, as [the docs](https://example.org) say. <div>

1. First, which is long enough to need a second line
   - [x] inner
2. Second

> Quoted

| Name | Size |
|---|--:|
| 日本語 | 5 |

\`\`\`py
if a:

    b = "**not bold**"
c()
\`\`\`
`;

test('lays Markdown out for the width that there is', () => {
  expect(renderWhole(SAMPLE).join('\n')).toBe(`Plan

Use bold and \`code\`, as the docs
(https://example.org) say. <div>

1. First, which is long enough to need a
   second line
   • [x] inner
2. Second

│ Quoted

Name   │ Size
───────┼─────
日本語 │    5

── py ${'─'.repeat(34)}
if a:

    b = "**not bold**"
c()
${'─'.repeat(40)}`);
  const table = '| Name | Remark |\n|-|-|\n| first thing | rather long words |';
  expect(renderWhole(table, plain(24)).slice(2)).toEqual([
    'first      │ rather',
    'thing      │ long words',
  ]);
  expect(renderWhole(table, plain(18))).toEqual([
    'Name: first thing',
    'Remark: rather',
    'long words',
  ]);
});

test('a text that comes in pieces ends as one that comes whole', () => {
  const lines = ['', '', 'Text *a*', '# Title', '- item', '  more', '1. one', '> quote', '```'];
  const text = fc.array(fc.constantFrom(...lines, '---', '| a |\n|---|', '\tcode'), {
    size: 'medium',
    maxLength: 20,
  });
  const property = fc.property(text, fc.integer({ min: 1, max: 12 }), (some, size) => {
    const whole = some.join('\n');
    const stream = streamMarkdown();
    const shown = [];
    for (let at = 0; at < whole.length; at += size) {
      stream.add(whole.slice(at, at + size));
      shown.push(...stream.take(plain(40)).final);
    }
    expect([...shown, ...stream.end(plain(40))]).toEqual(renderWhole(whole));
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test('long code and long lists become final as they come', () => {
  for (const text of [`\`\`\`\n${'code\n'.repeat(50)}`, '- item\n'.repeat(50)]) {
    const stream = streamMarkdown();
    stream.add(text);
    expect(stream.take(plain(40)).open.length).toBeLessThan(3);
  }
});

test('what is too deep or too long to lay out is shown as it is', () => {
  for (const text of [`${'>'.repeat(9000)} deep`, `${'*a '.repeat(4000)}*b*`])
    expect(renderWhole(text)).toEqual([text]);
});

test("only errand's own colours reach the terminal, however the model spells an escape", () => {
  const escapes = [
    '\u001B',
    '[2J',
    ']0;x\u0007',
    '\u009B',
    '&#27;',
    '&#x9b;',
    '\r',
    '\b',
    '\u202E',
  ];
  const marks = ['`', '```', '\n', '*', '[a](', ')', '<', '>', 'http://a/', '|', '\n|-|\n', '\\'];
  const pieces = fc.array(fc.constantFrom(...escapes, ...marks), { size: 'medium', maxLength: 15 });
  const property = fc.property(pieces, fc.constantFrom('text', 'reasoning'), (some, kind) => {
    let bytes = '';
    const printer = createPrinter({ isTTY: true, write: (text) => (bytes += text) });
    for (const piece of some) printer.stream(kind, piece);
    printer.line(some.join(''));
    // oxlint-disable-next-line no-control-regex -- these are the colours
    expect(bytes.replace(/\u001B\[(\d|36)m/g, '')).not.toMatch(/[^\P{Cc}\n\t]|\u202E/u);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('frames leave nothing behind, on a low screen that becomes narrower', async () => {
  const screen = openScreen(60, 8);
  const printer = createPrinter(screen);
  printer.line('above');
  printer.stream('text', 'word '.repeat(20));
  printer.setActivity('Writing');
  await until(() => screen.bytes.includes('Writing'));
  await screen.resize(30);
  printer.stream('text', `\n\n| a |\n|-|\n${'| b |\n'.repeat(20)}`);
  await until(() => screen.bytes.includes('b\n'));
  printer.setActivity(undefined);
  const words = renderWhole('word '.repeat(20), plain(29));
  expect(await screen.text()).toBe(
    ['above', ...words, '', 'a', '─', ...Array(20).fill('b')].join('\n'),
  );
});

const call = (status, output = '') => ({
  type: 'call',
  call: { id: '1', name: 'sh', kind: 'execute', subject: 'make', status, output, details: {} },
});

test("something moves while nothing comes, and a command's output shows while it runs", async () => {
  const screen = openScreen(40, 20);
  const view = createView({ out: screen, isTurn: true });
  view({ type: 'step', step: 1, max: 30 });
  await until(() => new Set(screen.bytes.match(/. Waiting for the model/g)).size > 1);
  view(call('running'));
  view({ type: 'output', callId: '1', text: 'one\n10%\r20%\u001B[2J' });
  await until(() => screen.bytes.includes('20%'));
  expect(await screen.text()).toMatch(/^→ sh make\n {2}one\n {2}20%\n. Running sh.*$/);
  view(call('ok', Array.from({ length: 100 }, (_, at) => at + 1).join('\n')));
  view.close();
  expect(await screen.text()).toBe(
    '→ sh make\n  1\n  2\n  … 94 more lines\n  97\n  98\n  99\n  100',
  );
});

test('says when another model answers than the one that was meant to', () => {
  let text = '';
  const view = createView({ out: { write: (more) => (text += more) } });
  const reason = "chat model 'small' reported unavailable";
  view({ type: 'start', job: 'job_1', model: 'big', profile: 'code', reason });
  for (const model of ['big', 'spare', 'spare'])
    view({ type: 'reply', text: '', model, requested: 'big' });
  expect(text.split('\n').slice(1)).toEqual([
    `[model: big (code: ${reason})]`,
    '(spare answered in place of big)',
    '',
  ]);
});

test('a quiet turn tells of a call that a rule denies, and not of one that the user refused', () => {
  const errors = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  const view = createView({ out: { write: () => undefined }, isTurn: true, quiet: true });
  for (const fault of ['not_allowed', 'rejected']) {
    const denied = {
      name: 'sh',
      subject: 'ls',
      status: 'denied',
      output: fault,
      details: { fault },
    };
    view({ type: 'call', call: denied });
  }
  const written = errors.mock.calls.map(([text]) => text);
  errors.mockRestore();
  expect(written).toEqual(['sh: ls failed: not_allowed\n']);
});

test('the marks of a sum and of a name stay', () => {
  expect(renderWhole('2*3*4 in __init__.py')).toEqual(['2*3*4 in __init__.py']);
});
