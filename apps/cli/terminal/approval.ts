import { structuredPatch } from 'diff';
import type { Action, ActionAnswer } from '#protocol';
import type { Preview } from '#tools';
import { changeBy } from '../standalone/calls.js';
import { type Colour, note, paint } from './output.js';
import { canAsk, discardTypeAhead, readLine } from './input.js';

const MAX_DIFF_LINES = 500;
const DIFF_TIMEOUT_MS = 2000;

const DECISIONS = new Map<string, ActionAnswer['decision']>([
  ['y', 'allow'],
  ['yes', 'allow'],
  ['a', 'allow_always'],
  ['always', 'allow_always'],
  ['', 'reject'],
  ['n', 'reject'],
  ['no', 'reject'],
  ['never', 'never'],
]);

const COLOURS: Partial<Record<string, Colour>> = { '+': 'green', '-': 'red', '@': 'dim' };

/** Shows what a call would do, and asks. Any other answer refuses it, and is told to the model. */
export async function askApproval(
  action: Action,
  workspace: string,
  signal: AbortSignal,
): Promise<ActionAnswer> {
  if (!canAsk()) {
    note(`${action.name} was refused, because there is no terminal to ask. --yes allows it.`);
    return { decision: 'reject', reason: 'There is no terminal to ask in.' };
  }
  const change = await changeBy(action, workspace);
  const [title, lines] = (change && describeChange(change)) ?? ['', listArguments(action)];
  const shown = lines.map((line) => paint(COLOURS[line.charAt(0)], visible(line), process.stderr));
  const heading = paint('bold', visible(`${action.name} ${title}`.trim()), process.stderr);
  process.stderr.write(`${[heading, ...shown].join('\n')}\n`);

  await discardTypeAhead();
  const question = 'Allow? [y]es, [n]o, [a]lways, never, or say what to do instead: ';
  const typed = await readLine(question, { signal });
  if (typed.kind === 'interrupt') process.emit('SIGINT');
  const text = typed.kind === 'line' ? typed.text.trim() : '';
  const decision = DECISIONS.get(text.toLowerCase());
  return decision ? { decision } : { decision: 'reject', reason: text };
}

function describeChange({ path, before, after }: Preview): [string, string[]] | undefined {
  const patch = structuredPatch('', '', before ?? '', after, '', '', {
    context: 3,
    timeout: DIFF_TIMEOUT_MS,
  });
  if (!patch) return undefined;
  const lines = patch.hunks.flatMap((hunk) => [
    `@@ line ${hunk.newStart}`,
    ...hunk.lines.map((line) => line.replace(/\r$/, '')),
  ]);
  const hidden = lines.splice(MAX_DIFF_LINES).length;
  if (hidden > 0) lines.push(`… and ${hidden} more lines, which are not shown`);
  const remark = before === undefined ? ' (new file)' : before === after ? ' (no change)' : '';
  return [path + remark, lines];
}

function listArguments({ arguments: input }: Action): string[] {
  return Object.entries(input).flatMap(([name, value]) =>
    `${name}: ${typeof value === 'string' ? value : JSON.stringify(value)}`
      .split('\n')
      .map((line, index) => (index === 0 ? '  ' : '    ') + line),
  );
}

/** Removing a control sequence, as `harmless` does, would hide part of what is approved. */
function visible(line: string): string {
  return line.replace(
    /[^\P{Cc}\t]|[\p{Cf}\u2028\u2029]/gu,
    (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`,
  );
}
