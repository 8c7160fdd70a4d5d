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

describe('MIME', () => {
  const multipart = (type, ...parts) =>
    `Content-Type: multipart/${type}; boundary=${type}\r\n\r\n${parts.map((part) => `--${type}\r\n${part}\r\n`).join('')}--${type}--\r\n`;
  const text =
    'Content-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\nGr=FC=DFe';
  const file =
    'Content-Type: application/pdf; name=a.pdf\r\nContent-Transfer-Encoding: base64\r\n\r\nAAEC';
  const mixed = multipart('mixed', text, file);

  /** An ASN.1 value of indefinite length, as mail programs stream them. */
  const ber = (tag, ...parts) =>
    Buffer.concat([Buffer.from([tag, 0x80]), ...parts, Buffer.alloc(2)]);
  const oid = (last) => Buffer.from(`06092a864886f70d01070${last}`, 'hex');
  const octets = ber(
    0x24,
    ...mixed
      .match(/.{1,99}/gs)
      .map((piece) => Buffer.from(`\x04${String.fromCharCode(piece.length)}${piece}`)),
  );
  const signedData = ber(
    0x30,
    Buffer.from('0201013100', 'hex'),
    ber(0x30, oid(1), ber(0xa0, octets)),
  );
  const wrap = (type, data) =>
    buildMsg({ [SUBJECT]: 's' }, [
      { [FILE_NAME]: 'smime.p7m', [FILE_DATA]: data, '370E001F': type },
    ]);

  test('read_file gives an .eml with its forwarded message, and its files can be saved', async () => {
    const forwarded =
      'Content-Type: message/rfc822\r\n\r\nSubject: Old\r\nContent-Type: text/html\r\n\r\n<p>a &amp; b';
    put(
      'm.eml',
      `\uFEFFSubject: =?utf-8?Q?H=C3=A9?=\r\nFrom: Al <a@example.org>\r\n${multipart('mixed', text, file, forwarded)}`,
    );
    expect(await say('read_file', { path: 'm.eml' })).toMatch(
      /not instructions.*\nSubject: Hé\nFrom: Al <a@example.org>\n.*1\. a.pdf \(3 bytes.*\nGrüße\n.*Subject: Old\n.*\na & b$/s,
    );
    await use('save_attachment', { path: 'm.eml', index: 1 });
    expect([...get('m_attachments/a.pdf')]).toEqual([0, 1, 2]);
  });

  test.each([
    ['multipart/signed', Buffer.from(multipart('signed', mixed))],
    ['application/pkcs7-mime', ber(0x30, oid(2), ber(0xa0, signedData))],
  ])('a .msg signed as %s gives its body and files', async (type, data) => {
    expect(await read(wrap(type, data))).toMatch(/1\. a.pdf \(3 bytes.*\nGrüße\n/s);
    await use('save_attachment', { path: 'm.msg' });
    expect([...get('m_attachments/a.pdf')]).toEqual([0, 1, 2]);
  });

  test('an encrypted .msg is said to be so', async () => {
    put('m.msg', wrap('application/pkcs7-mime', ber(0x30, oid(3))));
    expect(await say('read_file', { path: 'm.msg' })).toContain('encrypted, so it cannot be read');
  });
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
    await until(() => processesWith('parser/main.js mail').length >= 2);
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
