import { expect, test } from '@jest/globals';
import { addUp, lastDays, toSeries } from './totals.js';

const row = (day, model, input_tokens, usd = 1) => ({
  day,
  model,
  input_tokens,
  usd,
  jobs: 1,
  cached_input_tokens: 0,
  output_tokens: 1,
});

test('days are counted in UTC, across the end of a month', () => {
  expect(lastDays(3, Date.parse('2028-03-01T23:59Z'))).toEqual([
    '2028-02-28',
    '2028-02-29',
    '2028-03-01',
  ]);
});

test('a cost that lacks a price says so', () => {
  expect(addUp([row('a', 'm', 1, 2)])).toMatchObject({ usd: 2, hasUnpriced: false });
  expect(addUp([row('a', 'm', 1, 2), row('a', 'n', 1, null)])).toMatchObject({
    usd: 2,
    hasUnpriced: true,
  });
});

test('the smallest series are joined, and a day without use is zero', () => {
  const rows = [row('a', 'x', 1), row('a', 'y', 2), row('c', 'y', 3), row('c', 'big', 99)];
  const chart = (most) =>
    toSeries(rows, { days: ['a', 'b', 'c'], by: 'model', measure: 'tokens', most });
  expect(chart(2)).toEqual([
    { name: 'big', values: [0, 0, 100] },
    { name: undefined, values: [5, 0, 4] },
  ]);
  expect(chart(3).map(({ name }) => name)).toEqual(['big', 'y', 'x']);
});
