import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { splitCmdLine } from './cmd-line.js';
import { findRule } from './rules.js';
import { findSubjects } from './subjects.js';

const RULES = {
  sh: 'ask',
  'sh(git log*)': 'allow',
  'sh(git push*)': 'deny',
  'sh(rd /s*)': 'deny',
  '*(config/.env)': 'deny',
  '*(café)': 'deny',
};

const judge = (input, platform) =>
  findSubjects(input, platform)?.map((subject) => findRule(RULES, 'sh', subject).approval);

test.each([
  ['git log --format="%h & %s" 2>&1 >log.txt', ['allow']],
  ["git log 'a & del b'", ['allow', 'ask']],
  ['git log \\& del b', ['allow', 'ask']],
  ['git log ^(a^) HEAD^^', ['allow']],
  ['git log ^& del b', undefined],
  ['git log ^" "& del b"', undefined],
  [';git push', ['deny']],
  ['cmd/c git push', ['deny']],
  ['cmd /c "cd a&git push"', ['deny']],
  ['bash -c "cd a;git push"', ['deny']],
  ['rd/s/q build', ['deny']],
  ['for %i in (a) do echo %i', ['ask', 'ask', 'ask']],
  ['for %i in (git) do %i push', undefined],
  ['GIT log', ['ask']],
  ['>log.txt @GIT.EXE pu^sh', ['deny']],
  ['"C:\\My Tools\\git.exe" push', ['deny']],
  ['cmd /c "git push"', ['deny']],
  ['if exist a (git push) else git push', ['ask', 'deny', 'deny']],
  ['git log %MORE%', undefined],
])('on Windows, %s is judged as cmd.exe reads it', (cmd, approvals) => {
  expect(judge({ cmd }, 'win32')).toEqual(approvals);
});

test('quoted and escaped words of a line come back as they were', () => {
  const word = fc.string({ unit: fc.constantFrom(..."a2 &|()<>^'\\".split('')), minLength: 1 });
  const property = fc.property(
    fc.array(fc.array(word, { minLength: 1, maxLength: 4 }), { maxLength: 4 }),
    fc.constantFrom(
      (text) => `"${text}"`,
      (text) => text.replace(/./g, (one) => ('&|'.includes(one) ? `"${one}"` : `^${one}`)),
    ),
    fc.constantFrom('&', ' && ', '|', ' || '),
    (commands, quote, separator) => {
      const line = commands.map((words) => words.map(quote).join(' ')).join(separator);
      expect(splitCmdLine(line)).toEqual(commands);
    },
  );
  fc.assert(property, { seed: 19, numRuns: 300 });
});

test('on macOS, a rule that denies holds however an accent is composed', () => {
  expect(judge({ path: 'café'.normalize('NFD') }, 'darwin')).toEqual(['deny']);
});

test('a rule that denies a path holds for each of its spellings on that system', () => {
  const property = fc.property(
    fc.constantFrom('', '.\\', 'a\\..\\', 'C:\\app\\', '\\\\host\\share\\', '\\\\?\\C:\\app\\'),
    fc.mixedCase(fc.constant('config/.env')),
    fc.constantFrom('/', '\\'),
    (start, path, separator) => {
      expect(judge({ path: start + path.replace('/', separator) }, 'win32')).toEqual(['deny']);
      expect(judge({ path }, 'darwin')).toEqual(['deny']);
      expect(judge({ path }, 'linux')).toEqual([path === 'config/.env' ? 'deny' : 'ask']);
    },
  );
  fc.assert(property, { seed: 19, numRuns: 200 });
});
