import { posix, win32 } from 'node:path';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { findNameProblem, parsePath } from './path-syntax.js';

const RUNS = { seed: 19, numRuns: 2000 };
const ROOTS = ['C:\\Users\\Zoé\\app', 'C:\\', '\\\\host\\share\\app'];
const STARTS = [
  ...ROOTS,
  ...String.raw`\ / \\ C: D: D:\ c:/users/ZOÉ/APP C:\Users\Zoé\app2 \Users\Zoé\app \host\share\app \\host\other \\.\ \\.\C:\ \\?\ \\?\C:\ \\?\UNC\host\share\app \??\C:\ `.split(
    ' ',
  ),
];
const PIECES = ['\\', '\\', '/', '..', '.', 'a', 'B', ' ', ':', 'C:', 'nul', 'app'];

const anyPath = fc
  .tuple(
    fc.oneof(fc.constant(''), fc.constantFrom(...STARTS)),
    fc.string({ unit: fc.constantFrom(...PIECES), maxLength: 6 }),
  )
  .map((parts) => parts.join(''));

/** The names that a walk with no links ends at, or undefined if the path is refused. */
function walk(path, root, platform) {
  const names = parsePath(path, root, platform)?.names;
  if (!names || names.some((name) => findNameProblem(name, platform))) return undefined;
  const trail = [];
  for (const name of names) {
    if (name !== '..') trail.push(name);
    else if (trail.pop() === undefined) return undefined;
  }
  return trail;
}

/** Node's own reading of a Windows path, in one spelling. */
const locate = (...parts) =>
  win32
    .toNamespacedPath(win32.resolve(...parts))
    .toLowerCase()
    .replace(/\\$/, '');

test('on Windows, a path that is taken is inside the workspace, where Node puts it too', () => {
  let taken = 0;
  const property = fc.property(fc.constantFrom(...ROOTS), anyPath, (root, path) => {
    const names = walk(path, root, 'win32');
    if (!names) return;
    taken++;
    const opened = locate([root, ...names].join('/'));
    expect(`${opened}\\`.startsWith(`${locate(root)}\\`)).toBe(true);
    expect(opened).toBe(locate(root, path));
  });
  fc.assert(property, RUNS);
  expect(taken).toBeGreaterThan(RUNS.numRuns / 10);
});

test('on Windows, every spelling of a path inside is taken, and its names keep their case', () => {
  const property = fc.property(
    fc.constantFrom(...ROOTS),
    fc.array(fc.constantFrom('src', 'A b', '.env', 'console.ts', 'É'), { minLength: 1 }),
    fc.constantFrom('\\', '/', '\\\\', '\\.\\', '\\x\\..\\'),
    (root, names, separator) => {
      const starts = ['.', root, root.toUpperCase(), win32.toNamespacedPath(root)];
      for (const start of [...starts, root.replaceAll('\\', '/')]) {
        expect(walk([start, ...names].join(separator), root, 'win32')).toEqual(names);
      }
    },
  );
  fc.assert(property, { ...RUNS, numRuns: 200 });
});

test.each(['linux', 'darwin'])('on %s, only a slash has a meaning', (platform) => {
  const property = fc.property(anyPath, (path) => {
    const names = walk(path, '/app', platform);
    // A path that leaves the workspace is refused even if it comes back.
    fc.pre(!path.split('/').includes('..'));
    const expected = posix.resolve('/app', path);
    const isInside = `${expected}/`.startsWith('/app/');
    expect(names && posix.join('/app', ...names)).toBe(isInside ? expected : undefined);
  });
  fc.assert(property, { ...RUNS, numRuns: 500 });
});

test('a device is refused in any case, and with any ending', () => {
  const devices = ['con', 'prn', 'aux', 'nul', 'com1', 'lpt9', 'com¹', 'conin$', 'conout$'];
  const property = fc.property(
    fc.mixedCase(fc.constantFrom(...devices)),
    fc.constantFrom('', '.txt', '.tar.gz', ' .txt'),
    (device, ending) => {
      expect(findNameProblem(device + ending, 'win32')).toMatch(/device/);
      expect(findNameProblem(`${device}x${ending}`, 'win32')).toBeUndefined();
    },
  );
  fc.assert(property, { ...RUNS, numRuns: 200 });
});

test.each([
  ['a.txt:hidden', /stream/],
  ['a.txt::$DATA', /stream/],
  ['C:a.txt', /drive/],
  ['.env.', /ends with/],
  ['.. ', /ends with/],
  ['a*', /forbids/],
  ['a\nb', /forbids/],
])('Windows refuses the name %j, and Linux takes it', (name, why) => {
  expect(findNameProblem(name, 'win32')).toMatch(why);
  expect(findNameProblem(name, 'linux')).toBeUndefined();
});
