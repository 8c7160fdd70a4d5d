import { expect, test } from '@jest/globals';
import { Inbox } from './feed.js';

test.each([
  ['the next entries', ['4\nc\nd', '5\ne'], ['c', 'd', 'e']],
  ['entries that partly were read from the log', ['2\nb', '3\nb\nc'], ['c']],
  ['a gap', ['4\nd'], 'behind'],
  ['an entry too large to publish', ['3'], 'behind'],
  ['a new subscription', ['3\nc', undefined], 'behind'],
  ['more than it may hold', [`3\n${'c'.repeat(300_000)}`], 'behind'],
])('a reader at event 2 that gets %s', async (_, messages, expected) => {
  const inbox = new Inbox();
  for (const message of messages) inbox.receive(message);
  expect(await inbox.take(2, new AbortController().signal)).toEqual(expected);
});
