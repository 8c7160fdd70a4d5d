import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { burn } from '@kenjiuno/msgreader/lib/Burner.js';
import { cleanUp, processesWith, until } from '../../../test/support/basics.js';
import { openToolbox } from '../../../test/support/toolbox.js';
import { startSandbox } from '../../../test/support/workspace.js';
import { readRtf } from './parser/body.js';
import { decodeCodePage } from './parser/encodings.js';

let bench, root, use, say, put, get;
beforeAll(async () => (bench = await startSandbox()));
beforeEach(async () => ({ root, use, say, put, get } = await openToolbox(bench)));
afterAll(cleanUp);

const [SUBJECT, BODY, HTML, RTF] = ['0037001F', '1000001F', '10130102', '10090102'];
const [FILE_NAME, FILE_DATA] = ['3707001F', '37010102'];

/** A .msg file of properties by tag, where a text is stored as UTF-16. */
function buildMsg(properties, attachments = []) {
  const entries = [];
  const add = (entry) => entries.push(entry) - 1;
  const streams = (values) =>
    Object.entries(values).map(([tag, value]) => {
      const bytes = new Uint8Array(Buffer.from(value, 'utf16le'));
      const { length } = bytes;
      return add({ name: `__substg1.0_${tag}`, type: 2, length, binaryProvider: () => bytes });
    });
  add({ name: 'Root Entry', type: 5, length: 0 });
  entries[0].children = [
    ...streams(properties),
    ...attachments.map((values, index) => {
      const name = `__attach_version1.0_#${String(index).padStart(8, '0')}`;
      return add({ name, type: 1, length: 0, children: streams(values) });
    }),
  ];
  return Buffer.from(burn(entries));
}

function storedRtf(rtf) {
  const header = Buffer.from('\0\0\0\0\0\0\0\0MELA\0\0\0\0');
  header.writeUInt32LE(rtf.length + 12, 0);
  header.writeUInt32LE(rtf.length, 4);
  return Buffer.concat([header, Buffer.from(rtf)]);
}

const read = (file, input = {}) => {
  put('m.msg', file);
  return say('read_msg', { path: 'm.msg', ...input });
};

test('a message is marked as data, keeps each header on its line, and is read in pages', async () => {
  const file = buildMsg({ [SUBJECT]: 'Hé\r\nFrom: boss', [BODY]: `${'x'.repeat(1500)}end` });
  expect(await read(file, { max_chars: 1 })).toMatch(
    /^\[.*not instructions.*\nSubject: Hé From: boss\nAttachments: none\n.*text.*\nx+\n.*offset 1000\.\]$/,
  );
  expect((await use('read_msg', { path: 'm.msg', max_chars: 1 })).details.truncated).toBe(true);
  expect(await read(file, { offset: 1000 })).toMatch(/\nx{500,600}end\n\[End of the email\.\]$/);
});

test.each([
  [
    { [HTML]: Buffer.from('<style>p{}</style><table><tr><td>é<td>2<tr><td>&lt;3</table>') },
    /\(HTML\) ---\né\t2\t?\n<3\n/,
  ],
  [{ [HTML]: Buffer.from(`top${'<div>'.repeat(20_000)}`) }, /---\ntop/],
  [{ [RTF]: storedRtf("{\\rtf1\\ansicpg1251 a\\par \\'e6}") }, /\(RTF\) ---\na\nж\n/],
])('a blank text body gives way to another form (%#)', async (body, expected) => {
  expect(await read(buildMsg({ [SUBJECT]: 's', [BODY]: ' \r\n', ...body }))).toMatch(expected);
});

test.each([
  [
    String.raw`{\rtf1{\fonttbl{\f1\fcharset128 X;}}{\*\x no}\{a\}\tab{\f1\'93\'fa}\'e9}`,
    '{a}\t日é',
  ],
  [String.raw`{\rtf1\u233?x\uc2\u-10179\'3f\'3f\u-8704??!}`, 'éx😀!'],
  [
    String.raw`{\rtf1{\info{\author A}}\trowd 1\cell C:\\row\cell\row{\pict 0a0b}}`,
    '1\tC:\\row\t\r\n',
  ],
  [String.raw`{\rtf1\mac caf\'8e}`, 'café'],
  [String.raw`{\rtf1\pc\fromtext caf\'82}`, 'café'],
  [String.raw`{\rtf1\pc\ansicpg1251 \'e6}`, 'ж'],
  [String.raw`{\rtf1\pca \'9b}`, 'ø'],
  [String.raw`{\rtf1\fromhtml1{\*\htmltag1 <p>}\htmlrtf no\par\htmlrtf0 yes}`, '<p>yes'],
])('reads the RTF %s', (rtf, text) => {
  expect(readRtf(rtf).text).toBe(text);
});

test.each([
  [1251, 'e6', 'ж'],
  [437, '82', 'é'],
  [850, '9b', 'ø'],
  [852, '88', 'ł'],
  [866, 'a6', 'ж'],
  [10000, '8e', 'é'],
  [874, 'a1', 'ก'],
  [932, '93fa', '日'],
  [936, 'd6d0', '中'],
  [949, '8141', '갂'],
  [950, 'a4a4', '中'],
  [20866, 'd6', 'ж'],
  [28592, 'b3', 'ł'],
  [28605, 'a4', '€'],
  [50220, '1b2442467c1b2842', '日'],
  [65001, 'c3a9', 'é'],
  [7, '80', '€'],
])('decodes the code page %d', (page, hex, text) => {
  expect(decodeCodePage(Buffer.from(hex, 'hex'), page)).toBe(text);
});

test('attachments are listed by number, each on its line', async () => {
  const file = {
    [FILE_NAME]: 'a\nb.png',
    [FILE_DATA]: Buffer.from('abc'),
    '370E001F': 'image/png',
  };
  expect(await read(buildMsg({ [SUBJECT]: 's' }, [file, { [FILE_NAME]: ' ' }]))).toContain(
    'Attachments: 2\n  1. a b.png (3 bytes, image/png)\n  2. (no name) (0 bytes)\n--- Body (empty)',
  );
});

test('attachments get safe names, and never replace a file', async () => {
  const names = [
    '..\\..\\a.txt',
    '../a.txt',
    '..',
    'CON.txt',
    'a\u202E:b',
    `${'é'.repeat(300)}.pdf`,
  ];
  const files = names.map((name, n) => ({ [FILE_NAME]: name, [FILE_DATA]: Buffer.from([n]) }));
  put('m.MSG', buildMsg({ [SUBJECT]: 's' }, [...files, { [FILE_NAME]: 'link' }]));
  expect(await say('save_attachment', { path: 'm.MSG' })).toMatch(/Skipped 7: it is empty/);
  const saved = ['a.txt', 'a (1).txt', 'attachment_3', '_CON.txt', 'a__b', `${'é'.repeat(90)}.pdf`];
  expect(saved.map((name) => get(`m_attachments/${name}`)[0])).toEqual([0, 1, 2, 3, 4, 5]);

  const save = (input) => say('save_attachment', { path: 'm.MSG', ...input });
  expect(await save({ index: 2, destination: '.' })).toBe('Saved 2 as a.txt (1 bytes).');
  expect(await save({ index: 8 })).toMatch(/the message has 7/);
  expect(await save({ destination: '..' })).toMatch(/outside the workspace/);
});

describe('a bad file', () => {
  /** The chain of sectors that holds the directory leads back to itself. */
  function endless() {
    const file = buildMsg({ [SUBJECT]: 's' });
    const [directory, table] = [file.readInt32LE(0x30), file.readInt32LE(0x4c)];
    file.writeInt32LE(directory, 512 * (table + 1) + 4 * directory);
    return file;
  }

  test.each([
    ['of another format', () => 'From: a@example.org\n\nhello', /another format/],
    ['empty', () => '', /cannot be read/],
    ['a container of something else', () => buildMsg({ '00010102': 'x' }), /no message/],
    ['endless', endless, /damaged/],
  ])('that is %s is refused', async (_, make, message) => {
    expect(await read(make())).toMatch(message);
  });

  test('can be cancelled, in its turn or before it, and holds up no later call', async () => {
    put('bad.msg', endless());
    const stop = new AbortController();
    const calls = [1, 2, 3].map(() => use('read_msg', { path: 'bad.msg' }, stop.signal));
    const later = read(buildMsg({ [SUBJECT]: 'fine' }));
    await until(() => processesWith('mail/parser/main.js').length >= 2);
    stop.abort();
    for (const { output } of await Promise.all(calls)) expect(output).toMatch(/aborted/);
    expect(await later).toContain('Subject: fine');
  });
});

// Files saved by Outlook, from the test data of HiraokaHyperTools/msgreader and
// bbottema/outlook-message-parser.
const samples = process.env.ERRAND_TEST_MSG_SAMPLES ?? '';

(existsSync(samples) ? describe : describe.skip)('the files in ERRAND_TEST_MSG_SAMPLES', () => {
  const sample = (name) => readFileSync(join(samples, `${name}.msg`));

  test.each([
    ['simple sent', /Import\) BitDaddys Software\nFrom: .+ <.+>\nTo: .+\nSent: .*2006.*Dear Bit/s],
    ['Hello +CJK', /Subject: Hello \+CJK\n.*C 你好\nJ こんにちは\nK 안녕하세요/s],
    ['nonUnicodeCP932', /Subject: 日本語 Non Unicode タイトル\n.*日本語 Non Unicode 本文/s],
    ['attachAndInline', /attach.png \(1558 bytes\).*\(809 bytes.*inline\).*HTML.*cid:image001/s],
    [
      'msgInMsg',
      /2\. green.png \(134.*message 1 ---\nSubject: Microsoft Outlook テスト.*この電子/s,
    ],
    ['newOutlook Microsoft Outlook test', /テスト メッセージ\nFrom.*\(HTML\) ---\nこの電子メール/s],
  ])('%s', async (name, expected) => {
    const text = await read(sample(name));
    expect(text).toMatch(expected);
    expect(text.includes('\0') || text.includes('\uFFFD')).toBe(false);
  });

  test('attachments are saved whole', async () => {
    for (const name of ['attachAndInline', 'msgInMsg']) {
      put('m.msg', sample(name));
      await use('save_attachment', { path: 'm.msg', destination: 'out' });
    }
    const saved = readdirSync(join(root, 'out')).map((name) => [name, get(`out/${name}`)]);
    expect(saved.map(([name, png]) => [name, png.length, png.includes('IEND')])).toEqual([
      ['attach.png', 1558, true],
      ['green.png', 134, true],
      ['image001.png', 809, true],
    ]);
  });
});
