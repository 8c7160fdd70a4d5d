import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { splitBlocks } from './blocks.js';

const toHtml = (blocks) => blocks.map(({ html }) => html).join('');

test('a text that is split as it grows ends as one that is split whole', () => {
  const lines = ['', 'Text *a*', '# Title', '- item', '  more', '1. one', '> quote', '```', '---'];
  const text = fc.array(fc.constantFrom(...lines, '| a |', '|---|'), {
    minLength: 10,
    maxLength: 25,
  });
  const property = fc.property(text, fc.constantFrom('\n', '\r\n'), (some, newline) => {
    const whole = some.join(newline);
    let blocks = [];
    for (let end = 1; end < whole.length + 3; end += 3)
      blocks = splitBlocks(whole.slice(0, end), blocks);
    expect(toHtml(blocks)).toBe(toHtml(splitBlocks(whole)));
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test('HTML stays text, but for a line break', () => {
  expect(toHtml(splitBlocks('<div>\n\nA <kbd><img src=x> & b<br>c'))).toBe(
    '<p>&lt;div&gt;</p>\n<p>A &lt;kbd&gt;&lt;img src=x&gt; &amp; b<br>c</p>\n',
  );
});

test('a huge paragraph is not parsed, and a huge text is not split', () => {
  const paragraph = `<b>${'*a '.repeat(4000)}*b*`;
  expect(toHtml(splitBlocks(paragraph))).toBe(`<p>${paragraph.replace('<b>', '&lt;b&gt;')}</p>\n`);
  expect(splitBlocks('a'.repeat(500_001))).toBeUndefined();
});

test.each([
  ['a table of short rows', `${'|a'.repeat(300)}\n${'|-'.repeat(300)}\n${'x\n'.repeat(300)}`],
  ['a long link used often', `[a]: https://a.test/${'a'.repeat(9000)}\n\n${'[a] '.repeat(2000)}`],
  ['a run of rules', '***\n'.repeat(10_001)],
])('%s does not become a huge page', (_, text) => {
  expect(splitBlocks(text)?.length).toBeUndefined();
});

test('the marks of a sum and of a name stay', () => {
  expect(toHtml(splitBlocks('2*3*4 in __init__.py'))).toBe('<p>2*3*4 in __init__.py</p>\n');
});
