import { afterAll, expect, test } from '@jest/globals';
import { cleanUp } from '../support/basics.js';
import { sweep } from './sweep.js';

afterAll(cleanUp);

// These two leave the least done and the most believed. `npm run chaos` has all four.
test.concurrent.each([
  { signal: 'SIGKILL', when: 'before' },
  { signal: 'SIGSTOP', when: 'after' },
])(
  'every promise holds with $signal $when each Redis call and rename',
  async (how) => {
    const { findings, stops } = await sweep(how);
    expect(Object.entries(findings).filter(([, found]) => found.length > 0)).toEqual([]);
    expect(stops).toEqual(
      expect.arrayContaining([
        'errand:claim',
        'errand:append',
        'errand:park',
        'rename note.txt',
        'rename conversation.json',
        'errand:end',
        'rename log.jsonl',
      ]),
    );
  },
  480_000,
);
