import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { cleanUp, scratchFolder } from '../../../test/support/basics.js';
import { git } from '../../../test/support/git-server.js';
import { cleanOutput, splitAtInvisible } from './characters.js';
import { describeChange } from './file-change.js';
import { readPatch } from './patch.js';

afterAll(cleanUp);

test("git's patch is read whole, whatever its files are named or hold", () => {
  const folder = scratchFolder();
  const write = (files) => {
    for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
    git(folder, ['add', '.']);
  };
  git(folder, ['init']);
  write({ 'a b.txt': 'one\r\n-- two\r\n', gone: 'x\n', 'run.sh': 'true\n' });
  git(folder, ['commit', '-m', 'First']);
  rmSync(join(folder, 'gone'));
  chmodSync(join(folder, 'run.sh'), 0o755);
  const decoy = 'x\rdiff --git a/decoy b/decoy';
  write({ 'a b.txt': `one\r\n${decoy}`, empty: '', 'é"\t.bin': Buffer.from([0, 1, 2]) });

  const files = readPatch(`${git(folder, ['diff', '--cached', '--binary', '--no-renames'])}\n`);
  expect(files).toMatchObject([
    { path: 'a b.txt', change: 'modified' },
    { path: 'empty', change: 'added', lines: [], mode: undefined },
    { path: 'gone', change: 'deleted', lines: [{ kind: 'removed', text: 'x', before: 1 }] },
    { path: 'run.sh', change: 'modified', mode: '100755' },
    { path: 'é"\t.bin', change: 'added', isBinary: true },
  ]);
  expect(files[0].lines).toEqual([
    { kind: 'same', text: 'one', before: 1, after: 1 },
    { kind: 'removed', text: '-- two', before: 2 },
    { kind: 'added', text: decoy, after: 2 },
    { kind: 'note', text: 'No newline at end of file' },
  ]);
});

test('an edit is a diff only if the diff tells all of it', () => {
  const edit = { path: 'a', edits: [{ old_string: 'x\ny', new_string: 'x\nz' }] };
  expect(describeChange({ name: 'edit_file', arguments: edit }).lines).toEqual([
    { kind: 'same', text: 'x' },
    { kind: 'removed', text: 'y' },
    { kind: 'added', text: 'z' },
  ]);
  // The tool would obey `op`, and pass over `edits`.
  expect(describeChange({ name: 'edit_file', arguments: { ...edit, op: 'delete' } })).toBe(
    undefined,
  );
});

test('no character of a command is hidden or lost', () => {
  const tricks = fc.constantFrom(
    '\u001B',
    '\r',
    '\b',
    '\u202E',
    '\u200B',
    '\u00A0',
    '\u3164',
    '\u{E0041}',
  );
  const unit = fc.oneof(tricks, fc.constantFrom('a', ' ', '\n', '\t', '['));
  const isWhole = fc.property(fc.string({ unit }), (command) => {
    const shown = splitAtInvisible(command).join('');
    expect(shown).toMatch(/^[ -~\n\t]*$/);
    expect(
      shown.replace(/\\u\{(\w+)\}/g, (_, hex) => String.fromCodePoint(Number.parseInt(hex, 16))),
    ).toBe(command);
  });
  fc.assert(isWhole, { seed: 17 });
});

test('output loses its colours, links and earlier states of a progress line', () => {
  const output =
    '\u001B[1;32mok\u001B[0m\r\n10%\r50%\r100%\n\u001B]8;;http://a\u0007text\u001B]8;;\u0007';
  expect(cleanOutput(output)).toBe('ok\n100%\ntext');
});
