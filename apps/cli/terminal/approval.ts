import { structuredPatch } from 'diff';
import { bareAnswer, stringifyJson } from '#base';
import { type Action, type ActionAnswer, type Follower, listAnsweredRules } from '#protocol';
import type { Preview } from '#tools';
import { canAsk, discardTypeAhead, interrupt, readLine } from './input.js';
import { pauseLive } from './live.js';
import { type Colour, note, paint } from './output.js';

const QUESTION = 'Allow? [y]es, [n]o, [a]lways, never, or say what to do instead: ';
const MAX_REASON_CHARS = 4000;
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

export interface ApprovalOptions {
  /** The value of `--yes`, which allows every call. A command without that flag leaves it out. */
  yes?: boolean;
  /** With no terminal, an approval stays open for someone else. By default it is refused. */
  leavesOpen?: boolean;
  /** What a call would make of a file. Only a job on this machine can show that. */
  preview?: (action: Action) => Promise<Preview | undefined>;
}

/** Answers the approvals of a job and of its children, by asking the user. */
export function createApprover({ yes, leavesOpen, preview }: ApprovalOptions): Follower['ask'] {
  return async (action, call, settled) => {
    if (action.type !== 'approval' || (leavesOpen && !canAsk())) {
      note(`${action.name} needs an answer (${action.id}).`);
      return undefined;
    }
    if (yes) return { decision: 'allow' };
    if (canAsk()) {
      // The transcript gives a child's call an id of its own.
      if (call.id !== action.call_id) note(`The job ${action.job}, which this one started, asks:`);
      const change = await preview?.(action).catch(() => undefined);
      return pauseLive(() => ask(action, change, settled));
    }
    const remedy = yes === false ? ' --yes allows it.' : '';
    note(`${action.name} was refused, because there is no terminal to ask.${remedy}`);
    return { decision: 'reject', reason: 'There is no terminal to ask in.' };
  };
}

/** For an answer that is not this key's to give. The job goes on once an approver has answered. */
export function noteForbidden({ message }: Error): void {
  note(`That answer does not count, and the approval stays open. ${message}`);
}

/** A call's arguments, whole and safe to print. */
export function describeArguments(action: Action): string[] {
  return listArguments(action).map(escapeControls);
}

/** Shows what a call would do, and asks. Any other answer refuses it, and is told to the model. */
async function ask(
  action: Action,
  change: Preview | undefined,
  signal: AbortSignal,
): Promise<ActionAnswer | undefined> {
  if (signal.aborted) return undefined;
  const [title, lines] = (change && describeChange(change)) ?? ['', listArguments(action)];
  const shown = lines.map((line) =>
    paint(COLOURS[line.charAt(0)], escapeControls(line), process.stderr),
  );
  const heading = paint('bold', escapeControls(`${action.name} ${title}`.trim()), process.stderr);
  process.stderr.write(`${[heading, ...shown].join('\n')}\n`);
  if (action.rules) {
    const scope = listAnsweredRules(action).join(' and ') || 'this call only';
    note(escapeControls(`"always" and "never" are for ${scope}.`));
  }

  if (!(await discardTypeAhead(signal))) return undefined;
  const typed = await readLine(QUESTION, { signal });
  if (typed.kind === 'interrupt') {
    // An answer would let the job go on while it is being cancelled.
    interrupt();
    return undefined;
  }
  const text = typed.kind === 'line' ? typed.text.trim() : '';
  const decision = DECISIONS.get(bareAnswer(text));
  return decision ? { decision } : { decision: 'reject', reason: text.slice(0, MAX_REASON_CHARS) };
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

/** Nothing is cut off, because that part could be the one that matters. */
function listArguments({ arguments: input }: Action): string[] {
  return Object.entries(input).flatMap(([name, value]) =>
    `${name}: ${typeof value === 'string' ? value : stringifyJson(value)}`
      .split('\n')
      .map((line, index) => (index === 0 ? '  ' : '    ') + line),
  );
}

/** Removing a control sequence, as `stripControls` does, would hide part of what is approved. */
function escapeControls(line: string): string {
  return line.replace(
    /[^\P{Cc}\t]|[\p{Cf}\u2028\u2029]/gu,
    (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`,
  );
}
