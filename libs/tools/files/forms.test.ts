import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import iconv from 'iconv-lite';
import { cleanUp } from '../../../test/support/basics.js';
import { openToolbox } from '../../../test/support/toolbox.js';
import { startSandbox } from '../../../test/support/workspace.js';

let bench, use, say, put, get;
beforeAll(async () => (bench = await startSandbox()));
beforeEach(async () => ({ use, say, put, get } = await openToolbox(bench)));
afterAll(cleanUp);

const edit = (old_string, new_string) =>
  say('edit_file', { path: 'f', edits: [{ old_string, new_string }] });
const write = (content) => say('write_file', { path: 'f', content });
const bytes = (text) => Buffer.from(text, 'latin1');

const NOT_UTF8 = 'The file is not valid UTF-8, so it is taken as Windows-1252.';

const ENCODINGS = [
  ['utf-8', false],
  ['utf-8', true],
  ['utf-16le', true],
  ['utf-16be', true],
  ['windows-1252', false],
];

describe.each(ENCODINGS)('a file in %s (byte order mark: %s)', (encoding, addBOM) => {
  test.each(['\n', '\r\n', '\r'])('with %j keeps its form', async (ending) => {
    const saved = (text) => iconv.encode(text.replaceAll('\n', ending), encoding, { addBOM });
    put('f', saved('name\nMüller: 5 €\n'));
    const note = encoding === 'windows-1252' ? `[${NOT_UTF8}]\n` : '';
    expect(await say('read_file', { path: 'f' })).toBe(`${note}name${ending}Müller: 5 €${ending}`);
    await edit('name\nMüller', 'name\nZoë\nMöller');
    await edit(`Zoë${ending}Möller`, `Zoé${ending}Möller`);
    await use('edit_file', { path: 'f', op: 'replace_line', line: 1, text: '“nom”' });
    expect(get('f')).toEqual(saved('“nom”\nZoé\nMöller: 5 €\n'));
    await write('één\ntwee\n');
    expect(get('f')).toEqual(saved('één\ntwee\n'));
  });
});

test.each([
  [
    'a\r\nb',
    'c\nd',
    'c\r\nd',
    'Wrote 4 bytes to f. It keeps its line ends (CRLF); sh can change that.',
  ],
  [
    'a\nb',
    'c\r\nd',
    'c\nd',
    'Wrote 3 bytes to f. It keeps its line ends (LF); sh can change that.',
  ],
  ['a\r\nb\r\nc\n', 'c\r\nd\n', 'c\r\nd\n', 'Wrote 5 bytes to f.'],
  ['one line', 'c\r\nd', 'c\r\nd', 'Wrote 4 bytes to f.'],
  ['\0\r\n', 'c\nd', 'c\nd', 'Wrote 3 bytes to f.'],
])('write_file over %j with %j', async (before, content, after, output) => {
  put('f', before);
  expect([await write(content), get('f').toString()]).toEqual([output, after]);
});

test('a character that the encoding lacks is named, and nothing changes', async () => {
  put('f', bytes('M\xFCller'));
  for (const output of [await edit('Müller', 'Łukasz'), await write('Łukasz')]) {
    expect(output).toMatch(/Windows-1252, which has no "Ł"/);
  }
  expect(get('f')).toEqual(bytes('M\xFCller'));
});

test('damaged UTF-16 is not edited', async () => {
  put('f', bytes('\xFF\xFEa\0b'));
  expect(await edit('a', 'c')).toMatch(/not valid utf-16le/);
});

test('of a file of mixed encodings the model is told, and an edit leaves its other bytes', async () => {
  const mixed = (text) => Buffer.concat([bytes(text), Buffer.from('été 日本\n')]);
  put('f', mixed('M\xFCller\n'));
  expect(await say('read_file', { path: 'f' })).toContain(`[${NOT_UTF8}]\nMüller\n`);
  expect(await edit('日本', '中国')).toContain(`Nothing was changed. ${NOT_UTF8}`);
  expect(await edit('Müller', 'Möller')).toBe(`Applied 1 edit to f. ${NOT_UTF8}`);
  expect(get('f')).toEqual(mixed('M\xF6ller\n'));
});

test('bytes that the detector cannot place are named as the cause, and kept', async () => {
  put('f', bytes('\x1B[31mM\xFCller\x1B[0m'));
  for (const output of [await say('read_file', { path: 'f' }), await edit('Müller', 'x')]) {
    expect(output).toContain('bytes of another encoding');
  }
  await edit('31', '32');
  expect(get('f')).toEqual(bytes('\x1B[32mM\xFCller\x1B[0m'));
});

test.each(['', '\f', '\x1B[0m'])('letters added to ASCII with %j are UTF-8', async (control) => {
  const rest = `${control}\n${'import os\n'.repeat(50)}`;
  for (const change of [() => edit('name', 'Zoë'), () => write(`Zoë${rest}`)]) {
    put('f', `name${rest}`);
    expect(await say('read_file', { path: 'f' })).toBe(`name${rest}`);
    await change();
    expect(get('f').toString()).toBe(`Zoë${rest}`);
  }
});

test.each(['', 'a', 'ab'])(
  'a line after %j that is cut in a character garbles none',
  async (start) => {
    put('f', `${start}${'日'.repeat(100_000)}\nété\n`);
    expect(await say('read_file', { path: 'f' })).toMatch(/^[ab]*日+…\n\[Line 1 is cut/);
    expect(await say('read_file', { path: 'f', offset: 2 })).toBe('été\n');
    expect(await say('read_file', { path: 'f', offset: 3 })).toBe('(the file has only 2 lines)');
  },
);

test('a Windows-1252 letter far into a file is read and edited', async () => {
  const saved = (name) => bytes(`${'plain\n'.repeat(200_000)}${name}\n`);
  put('f', saved('caf\xE9'));
  expect(await say('read_file', { path: 'f', offset: 200_001 })).toBe(`[${NOT_UTF8}]\ncafé\n`);
  await edit('café', 'thé');
  expect(get('f').equals(saved('th\xE9'))).toBe(true);
});

test('an edit that misses by a lookalike is shown the real text, which then works', async () => {
  put('f', 'Prix\r\n10\u202F000\u00A0€ l’an\r\n');
  const output = await edit("10 000 € l'an\n", 'x');
  expect(output).toContain(
    String.raw`line 2 has it with other spaces, quotes or dashes: "10\u202f`,
  );
  await edit(JSON.parse(/".*"/.exec(output)[0]), 'x');
  expect(get('f').toString()).toBe('Prix\r\nx');
});

test.each([
  ['x x\n', 'at line 1.'],
  ['x\r\n\r\ny x\r\n', 'at lines 1, 3.'],
  ['x\n'.repeat(50), 'at lines 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 and more.'],
])('a text that occurs more than once is given with its lines (%#)', async (content, lines) => {
  put('f', content);
  expect(await edit('x', 'y')).toContain(`occurs more than once, ${lines}`);
});

test.each([
  ['Shot 9.41\u202FAM.txt', 'Shot 9.41 AM.txt', String.raw`"Shot 9.41\u202fAM.txt"`],
  ['a\u00A0b/cafe\u0301', '/workspace/a b/café', String.raw`"a\u00a0b/cafe\u0301"`],
])('the name %j is read as %j, and shown to a call that changes it', async (real, path, shown) => {
  await use('write_file', { path: real, content: 'hi' });
  expect(await use('read_file', { path })).toMatchObject({
    output: `[The real name is ${shown}.]\nhi`,
    details: { path: real },
  });
  expect(await use('delete_file', { path })).toMatchObject({
    output: expect.stringContaining(`does not exist. Did you mean ${shown}?`),
    details: { fault: 'not_found' },
  });
  expect(get(real).toString()).toBe('hi');
});

test('of two names that look alike, neither is guessed', async () => {
  for (const name of ['a\u00A0b', 'a\u202Fb']) put(name, '');
  expect(await say('read_file', { path: 'a b' })).toBe('"a b" does not exist.');
});

test('a file is not taken for a folder that looks like it', async () => {
  put('a\u00A0b', '');
  expect(await say('read_file', { path: 'a b/c' })).toBe('"a b/c" does not exist.');
});

describe('an unknown argument', () => {
  const edits = [{ old_string: 'old', new_string: 'new', replace_all: true }];

  test.each([
    ['write_file', { path: 'f', content: 'new', append: true }, 'append'],
    ['edit_file', { path: 'f', edits }, 'edits[0].replace_all'],
    ['edit_file', { path: 'f', op: 'delete_line', line: 1, dry_run: true }, 'dry_run'],
    ['copy_file', { source: 'g', destination: 'f', overwrite: false }, 'overwrite'],
    ['sh', { cmd: 'rm f', cwd: 'build', constructor: 1 }, 'cwd, constructor'],
  ])('keeps %s from running', async (name, input, unknown) => {
    put('f', 'old');
    put('g', 'new');
    expect(await use(name, input)).toMatchObject({
      output: `bad arguments. Nothing was done: this tool has no argument ${unknown}.`,
      details: { fault: 'bad_arguments' },
    });
    expect(get('f').toString()).toBe('old');
  });

  test('is named above the result of a read, unless it is null', async () => {
    put('f', 'text');
    expect(await say('read_file', { path: 'f', tail: 5, head: null })).toBe(
      '[Ignored: this tool has no argument tail.]\ntext',
    );
  });
});
