import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { ZipFile } from 'yazl';
import { cleanUp } from '../../../test/support/basics.js';
import { openToolbox } from '../../../test/support/toolbox.js';
import { startSandbox } from '../../../test/support/workspace.js';

let bench, root, use, say, sh, put, get;
beforeAll(async () => (bench = await startSandbox()));
beforeEach(async () => ({ root, use, say, sh, put, get } = await openToolbox(bench)));
afterAll(cleanUp);

describe('archives', () => {
  const extract = (archive) => {
    put('a.zip', archive);
    return say('unzip', { archive: 'a.zip', destination: 'out' });
  };
  function buildZip(entries) {
    const archive = new ZipFile();
    for (const [name, content, options] of entries)
      archive.addBuffer(Buffer.from(content), name, options);
    archive.end();
    return buffer(archive.outputStream);
  }
  /** Sets a field of the first entry in the table of contents. */
  function forge(archive, offset, value, bytes = 4) {
    archive.writeUIntLE(value, archive.indexOf('PK\x01\x02') + offset, bytes);
    return archive;
  }

  test('a name that a zip cannot hold is left out, and said', async () => {
    await sh("mkdir -p src/c:d src/e; touch src/a:b.txt src/c:d/x src/e/a:b 'src/f\\g' src/12:30");
    expect(await say('zip', { source: 'src', destination: 'a.zip' })).toMatch(
      /^Packed 3 entries.*\nLeft out.*\n"a:b.txt"\n"c:d"\n"f\\\\g"$/,
    );
    expect(await say('unzip', { archive: 'a.zip', destination: 'out' })).toBe(
      'Extracted 2 files.\nout/12:30\nout/e/a:b',
    );
  });

  test('a folder comes back as it was, without its links or an earlier archive', async () => {
    await sh(
      "mkdir -p src/empty src/é; : > src/nil; echo 'echo hi' > src/é/run; chmod +x src/é/run",
    );
    put('src/big', randomBytes(3e6));
    await sh('cp -r src expected; ln -s /usr src/link; mkfifo src/pipe');
    await use('zip', { source: 'src', destination: 'src/a.zip' });
    expect(await say('zip', { source: 'src', destination: 'src/a.zip' })).toMatch(
      /Packed 5 entries .* Left out 2/,
    );
    expect(await say('unzip', { archive: 'src/a.zip', destination: 'out' })).toBe(
      'Extracted 3 files.\nout/big\nout/nil\nout/é/run',
    );
    expect(await sh('diff -r expected out && touch out/empty/x && out/é/run')).toBe('hi\n');
  });

  test('git and the tools read the same format', async () => {
    await sh(
      'git init -q; mkdir d; seq 999 > d/é; git add .; git archive -o g.zip $(git write-tree)',
    );
    await extract(get('g.zip'));
    await use('zip', { source: 'out/d/é', destination: 'one.zip' });
    await use('unzip', { archive: 'one.zip', destination: '' });
    expect(get('é')).toEqual(get('d/é'));
  });

  test.each(['../../xx', '/tmp/xxx', '..\\..\\xx', 'a/../../', 'xxx\0xxxx'])(
    'an entry named %j refuses the whole archive',
    async (name) => {
      const archive = await buildZip([
        ['good', '1'],
        ['12345678', '2'],
      ]);
      const forged = Buffer.from(archive.toString('latin1').replaceAll('12345678', name), 'latin1');
      expect(await extract(forged)).toMatch(/nothing was extracted: the entry .* must/);
      expect(readdirSync(root)).toEqual(['a.zip']);
    },
  );

  test('makes no link, and follows none out of the workspace', async () => {
    const archive = await buildZip([
      ['link', '../..', { mode: 0o120777 }],
      ['link/f', '1'],
    ]);
    expect(await extract(archive)).toBe('Extracted 1 file. Left out 1 link.\nout/link/f');
    await sh('rm -r out/link; ln -s ../.. out/link');
    expect(await extract(archive)).toMatch(/stopped at "link\/f".*outside the workspace/);
  });

  test.each([
    ['a size that is too small', 24, 10, /larger than the archive says/],
    ['a size that is too large', 24, 6e6, /damaged/],
    ['a size over the limit', 24, 2 ** 31, /over 1 GB/],
    ['a wrong checksum', 16, 1, /damaged/],
    ['cut data', 20, 100, /unexpected end/],
    ['a password', 8, 0x8_0001, /password/],
  ])('writes no file for %s', async (_, offset, value, message) => {
    const archive = await buildZip([['zeros', Buffer.alloc(5e6)]]);
    expect(await extract(forge(archive, offset, value))).toMatch(message);
    expect(await sh('find . -type f')).toBe('./a.zip\n');
    expect(readdirSync(join(root, '../staging'))).toEqual([]);
  });

  test('refuses too many entries', async () => {
    const archive = await buildZip([['f', '1']]);
    archive.writeUInt16LE(10_001, archive.lastIndexOf('PK\x05\x06') + 10);
    expect(await extract(archive)).toMatch(/over 10000 entries/);
  });

  test('a deadline stops the packing and leaves nothing', async () => {
    const hurried = await openToolbox(bench, { commandSeconds: 0.05 });
    await hurried.sh('truncate -s 1000M big');
    expect(await hurried.say('zip', { source: 'big', destination: 'z' })).toMatch(/timed out/);
    expect(readdirSync(hurried.root)).toEqual(['big']);
    expect(readdirSync(join(hurried.root, '../staging'))).toEqual([]);
  });
});
