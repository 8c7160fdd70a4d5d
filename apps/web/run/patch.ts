// Turns a git patch, or two versions of a text, into the lines that a diff shows.
import { parsePatch, structuredPatch, type StructuredPatchHunk } from 'diff';
import type { Change } from '#protocol';

const CONTEXT_LINES = 3;
const COMPARE_MS = 500;
const FILE_START = '\ndiff --git ';
const C_ESCAPES: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13 };

export interface DiffLine {
  kind: 'added' | 'removed' | 'same' | 'note';
  text: string;
  /** Its number in the old file and in the new one. */
  before?: number;
  after?: number;
}

export interface FileDiff extends Change {
  lines: DiffLine[];
  isBinary?: boolean;
  /** The file's new mode, if that has changed or is not a plain file's. */
  mode?: string;
}

export function readPatch(patch: string): FileDiff[] {
  return `\n${patch}`.split(FILE_START).slice(1).map(readFile);
}

/** jsdiff reads hunks, but knows nothing of git's headers, and passes over a file with no hunk. */
function readFile(section: string): FileDiff {
  const start = section.indexOf('\n@@ ');
  const head = start < 0 ? section : section.slice(0, start);
  const has = (line: string): boolean => head.includes(`\n${line}`);
  return {
    path: readPath(head.split('\n', 1)[0] ?? ''),
    change: has('new file') ? 'added' : has('deleted file') ? 'deleted' : 'modified',
    isBinary: has('GIT binary patch') || has('Binary files'),
    mode: /\nnew (?:mode|file mode(?! 100644)) (\d+)/.exec(head)?.[1],
    lines: start < 0 ? [] : listLines(parsePatch(section.slice(start + 1))[0]?.hunks ?? []),
  };
}

/** errand's patches have no renames, so the second half of `a/NAME b/NAME` is the name. */
function readPath(names: string): string {
  const name = names.slice((names.length + 1) / 2);
  if (!name.startsWith('"')) return name.slice('b/'.length);
  const encoder = new TextEncoder();
  const bytes = [...name.slice('"b/'.length, -1).matchAll(/\\([0-7]{3})|\\(.)|[^\\]+/gs)].flatMap(
    ([plain, octal, letter]) => {
      if (octal) return Number.parseInt(octal, 8);
      return letter ? (C_ESCAPES[letter] ?? letter.charCodeAt(0)) : [...encoder.encode(plain)];
    },
  );
  return new TextDecoder().decode(Uint8Array.from(bytes));
}

function listLines(hunks: StructuredPatchHunk[]): DiffLine[] {
  return hunks.flatMap(({ oldStart, newStart, lines }, index) => {
    let [before, after] = [oldStart, newStart];
    const numbered = lines.map((line): DiffLine => {
      const text = line.slice(1).replace(/\r$/, '');
      if (line.startsWith('+')) return { kind: 'added', text, after: after++ };
      if (line.startsWith('-')) return { kind: 'removed', text, before: before++ };
      if (line.startsWith('\\')) return { kind: 'note', text: text.trim() };
      return { kind: 'same', text, before: before++, after: after++ };
    });
    return index === 0 ? numbered : [GAP, ...numbered];
  });
}

const GAP: DiffLine = { kind: 'note', text: '⋯' };

/** If the comparison takes too long, all the old lines are shown as removed and the new as added. */
export function compareTexts(before: string, after: string, context = CONTEXT_LINES): DiffLine[] {
  const options = { context, timeout: COMPARE_MS, stripTrailingCr: true };
  const patch = structuredPatch('', '', before, after, '', '', options);
  if (patch) return listLines(patch.hunks);
  const marked = (mark: string, text: string): string[] =>
    text.split('\n').map((line) => mark + line);
  const lines = [...marked('-', before), ...marked('+', after)];
  return listLines([{ oldStart: 1, oldLines: 0, newStart: 1, newLines: 0, lines }]);
}

/** Replacements of parts of a file. They say nothing of where the parts are, so no line has a number. */
export function compareParts(edits: { old_string: string; new_string: string }[]): DiffLine[] {
  return edits.flatMap(({ old_string, new_string }, index) => {
    const lines = compareTexts(`${old_string}\n`, `${new_string}\n`, Infinity);
    return [...(index === 0 ? [] : [GAP]), ...lines.map(({ kind, text }) => ({ kind, text }))];
  });
}

export function countLines(lines: DiffLine[], kind: DiffLine['kind']): number {
  return lines.filter((line) => line.kind === kind).length;
}
