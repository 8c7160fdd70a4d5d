import * as fc from 'fast-check';
import { hasValidEntities } from '../../../test/support/channels/telegram.js';
import { plainText, renderMarkdown } from './markup.js';
import { splitText } from './split.js';

const styled = ({ text, marks }) =>
  marks.map(({ style, start, end }) => `${style} ${text.slice(start, end)}`);
const split = (text, max) => splitText(plainText(text), max).map((part) => part.text);
const squeeze = (text) => text.replace(/\s/g, '');

test('Markdown becomes text with styled ranges, and shows where a link leads', () => {
  const rendered = renderMarkdown(
    '# Plan\n\n**Run `ls`** if a < b & c_d_e.\n\n2. [x] one\n   - [docs](https://a.test/x)\n3. https://b.test\n\n> quoted\n\n```sh\necho *a*\n```\n\n<b>x</b> *open',
  );
  expect(rendered.text).toBe(
    'Plan\n\nRun ls if a < b & c_d_e.\n\n2. [x] one\n   • docs (https://a.test/x)\n3. https://b.test\n\nquoted\n\necho *a*\n\n<b>x</b> *open',
  );
  expect(styled(rendered)).toEqual([
    'bold Plan',
    'bold Run ',
    'code ls',
    'blockquote quoted',
    'pre echo *a*',
  ]);
});

test('the marks of sums, names and ranges are no styles', () => {
  const text = '2*3*4, x**2 + y**2, (a+b)*(c+d)*e, __init__.py, 1~2 or 3~4, 好的~再见~';
  expect(renderMarkdown(text)).toEqual({ text, marks: [] });
  expect(styled(renderMarkdown('*a* **b**c API**重点**内容 ~~d~~ __e f__'))).toEqual([
    'italic a',
    'bold b',
    'bold 重点',
    'strikethrough d',
    'bold e f',
  ]);
});

test('a text that overflows the lexer stays as it is', () => {
  const deep = `${'> '.repeat(10_000)}a`;
  expect(renderMarkdown(deep).text).toContain('a');
});

test('a text is split at a paragraph, a sentence or a whole character, and outside code if it can be', () => {
  expect(split('One two.\n\nThree. Four five', 20)).toEqual(['One two.', 'Three. Four five']);
  expect(split('One two. Three four five', 20)).toEqual(['One two.', 'Three four five']);
  expect(split('你好世界。再见世界', 7)).toEqual(['你好世界。', '再见世界']);
  expect(split('abc👨‍👩‍👧', 9)).toEqual(['abc', '👨‍👩‍👧']);
  const parts = splitText(renderMarkdown('Run this now:\n```\na\n\nb\n\nc d e f\n```'), 24);
  expect(parts.map(styled)).toEqual([[], ['pre a\n\nb\n\nc d e f']]);
});

test('any text gives messages that Telegram takes, and splitting loses nothing', () => {
  const pieces = [
    '**',
    '*',
    '_',
    '~~',
    '`',
    '```\n',
    '\n',
    '\n\n',
    '> ',
    '- ',
    '1. ',
    '# ',
    '[',
    '](',
    ')',
    '|',
    '|-|\n',
    '<a>',
    '\\',
    ' ',
    'word',
    '。',
    '😀',
    '\uD83D',
    '\u0301',
  ];
  const markdown = fc.array(fc.constantFrom(...pieces), { maxLength: 120, size: 'max' });
  fc.assert(
    fc.property(markdown, fc.integer({ min: 4, max: 80 }), (source, max) => {
      const whole = renderMarkdown(source.join(''));
      const parts = splitText(whole, max);
      expect(squeeze(parts.map(({ text }) => text).join(''))).toBe(squeeze(whole.text));
      const invalid = parts.filter(({ text, marks }) => {
        const entities = marks.map(({ style, start, end }) => ({
          type: style,
          offset: start,
          length: end - start,
        }));
        const isText = text.length <= max && /\S/.test(text) && text.isWellFormed();
        return !isText || !hasValidEntities(text, entities);
      });
      expect(invalid).toEqual([]);
    }),
    { seed: 19, numRuns: 500 },
  );
});
