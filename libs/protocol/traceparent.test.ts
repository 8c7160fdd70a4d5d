import { expect, test } from '@jest/globals';
import { parseTraceparent } from './traceparent.js';

const TRACE = 'ab'.repeat(16);
const SPAN = 'cd'.repeat(8);

test.each([`00-${TRACE}-${SPAN}-01`, ` 00-${TRACE}-${SPAN}-01 `, `07-${TRACE}-${SPAN}-01-more`])(
  'reads %s',
  (text) => expect(parseTraceparent(text)).toBe(`00-${TRACE}-${SPAN}-01`),
);

test.each([
  undefined,
  `ff-${TRACE}-${SPAN}-01`,
  `00-${TRACE}-${SPAN}-01-more`,
  `07-${TRACE}-${SPAN}-011`,
  `00-${'0'.repeat(32)}-${SPAN}-01`,
  `00-${TRACE}-${'0'.repeat(16)}-01`,
  `00-${TRACE.toUpperCase()}-${SPAN}-01`,
  `00-${TRACE}-${SPAN}-01\r\nHost: x`,
])('ignores %j', (text) => expect(parseTraceparent(text)).toBeUndefined());
