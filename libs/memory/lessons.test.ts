import { expect, test } from '@jest/globals';
import { learn, findLessons, parseLessons } from './lessons.js';
import { extractKeywords, searchPassages } from './search.js';

const ended = (step, status, output, name = 'sh', input = {}) => ({
  step,
  call: { id: 'c', name, arguments: input },
  status,
  output,
  at: new Date(Date.UTC(2026, 0, 1, 0, 0, step)).toISOString(),
});
const summaries = (lessons) => lessons.map(({ summary }) => summary);
const word = (number) => String(number).replace(/\d/g, (digit) => 'abcdefghij'[digit]);

test.each([
  ['cat: x: Permission denied', 'permission'],
  ['Accès refusé', 'permission'],
  ['No such file or directory', 'not-found'],
  ['Le fichier n’existe pas', 'not-found'],
  ['The command timed out', 'timeout'],
  ['Délai dépassé', 'timeout'],
  ['Erreur de syntaxe', 'syntax'],
  ['exit code 1', 'other'],
])('%j is of the class %s', (output, kind) => {
  expect(learn([], [ended(1, 'error', output)])[0].tags).toEqual(['error', kind, 'shell']);
});

test.each([
  ['read_file', 'file-ops'],
  ['write_file', 'file-ops'],
  ['list_dir', 'file-ops'],
  ['edit_file', 'general'],
  ['constructor', 'general'],
])('a lesson from %s has the tag %s, as in CSAgent', (name, tag) => {
  expect(learn([], [ended(1, 'error', 'no', name)])[0].tags).toEqual(['error', 'other', tag]);
});

test.each([
  [6, 'sh', 2],
  [7, 'sh', 1],
  [2, 'read_file', 1],
])('a success at step %i of %s after a failure of sh leaves %i lessons', (step, name, count) => {
  const lessons = learn(
    [],
    [ended(1, 'error', 'not found'), ended(step, 'ok', 'SECRET', name, { cmd: 'ls' })],
  );
  const all = ['[sh] not found', '[sh] succeeded after not-found error with: {"cmd":"ls"}'];
  expect(summaries(lessons)).toEqual(all.slice(0, count));
});

test('repeats are counted, whatever their case, accents and numbers', () => {
  const lessons = learn(
    [],
    [ended(1, 'error', 'Échec  ligne 12'), ended(2, 'error', 'echec ligne 7')],
  );
  expect(lessons).toMatchObject([{ count: 2, lastSeen: '2026-01-01T00:00:02.0000000Z' }]);
  expect(parseLessons([...lessons, ...lessons, null])).toMatchObject([{ count: 4 }]);
});

test('the rarest and oldest lesson gives way, never the new one', () => {
  const failures = Array.from({ length: 200 }, (_, step) => ended(step, 'error', word(step)));
  const full = learn([], [...failures, ...failures.filter(({ step }) => step !== 5 && step !== 9)]);
  const after = summaries(learn(full, [ended(1, 'error', 'new')]));
  expect([after.length, after.at(-1), after.includes('[sh] f'), after.includes('[sh] j')]).toEqual([
    200,
    '[sh] new',
    false,
    true,
  ]);
});

test('keywords are folded, split and made singular', () => {
  expect([...extractKeywords('Les Délais of the file read_me.txt: class tests, errors')]).toEqual([
    'delais',
    'delai',
    'read_me.txt',
    'read',
    'txt',
    'class',
    'tests',
    'test',
  ]);
});

test('a French failure recalls an English lesson of its kind, and the closest comes first', () => {
  const outputs = ['config.toml: No such file', 'cargo: command not found', 'disk is full'];
  const lessons = learn(
    [],
    outputs.map((output, step) => ended(step, 'error', output)),
  );
  expect(summaries(findLessons(lessons, 'cat config.toml', 'fichier introuvable'))).toEqual([
    '[sh] config.toml: No such file',
    '[sh] cargo: command not found',
  ]);
});

test('a search ranks a rare word above common ones, and shows the text around it', async () => {
  const passages = Array.from({ length: 20 }, (_, at) => ({
    label: `${at}`,
    text: 'project status report',
  }));
  passages.push({ label: 'wanted', text: `${'filler '.repeat(500)}the Célèbre password is 42` });
  const [best] = await searchPassages(passages, 'project status celebre', 3);
  expect(best).toEqual({
    label: 'wanted',
    text: expect.stringMatching(/^….{100,300}password is 42$/),
  });
});
