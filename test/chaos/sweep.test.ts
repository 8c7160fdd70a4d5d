import { afterAll, expect, test } from '@jest/globals';
import { cleanUp } from '../support/basics.js';
import { sweep } from './sweep.js';

afterAll(cleanUp);

// A worker killed before a step has done the least, and one frozen after a step wakes up believing
// that it still owns the job. `npm run chaos` runs the other two combinations as well.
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
