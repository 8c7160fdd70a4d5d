import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { runSync } from '../../test/support/process.js';
import { JobInput, JobRequest } from './job-request.js';

const url = 'https://example.org/a.git';
const refused = (repo) =>
  JobRequest.safeParse({ prompt: 'p', repo: { url, ...repo } }).error?.issues[0].path.join('.');

test.each([
  'main',
  'HEAD',
  '@',
  'v1.2+b',
  'fix/é',
  'pull/7/head',
  'a'.repeat(40),
  'a'.repeat(2048),
])('a request can have the ref %#', (ref) => expect(refused({ ref })).toBeUndefined());

test.each(['', 'main~1', 'main^', 'a..b', 'a:b', '@{1}', '+a', '-a', 'a b', 'a'.repeat(2049)])(
  'a request cannot have the ref %#',
  (ref) => expect(refused({ ref })).toBe('repo.ref'),
);

test('a ref is taken exactly if git takes its name', () => {
  const piece = fc.constantFrom(...'a a a é / / . @ { .lock # ~ * ['.split(' '));
  const refs = fc.string({ unit: piece, minLength: 2, maxLength: 4 });
  fc.assert(
    fc.property(refs, (ref) => {
      const { code } = runSync(['git', 'check-ref-format', '--allow-onelevel', ref]);
      expect(refused({ ref })).toBe(code === 0 ? undefined : 'repo.ref');
    }),
    { seed: 1, numRuns: 150 },
  );
});

test.each([`${url}?a=1`, `${url}#main`, 'https://me:pw@example.org/a', 'ssh://example.org/a'])(
  'a request cannot have the repository %s',
  (given) => expect(refused({ url: given })).toBe('repo.url'),
);

test('a stored job opens even if its repository would now be refused', () => {
  const repo = { url: `${url}#main`, ref: 'main~1' };
  expect(JobInput.parse({ prompt: 'p', repo }).repo).toEqual(repo);
});
