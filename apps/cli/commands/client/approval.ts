import type { Action, ActionContext, Decision, Verdict } from '#client';
import { discardTypeAhead, readLine } from '../../terminal/input.js';
import { note } from '../../terminal/output.js';
import { visibleJson } from './json.js';

const QUESTION = 'Allow? [y]es, [n]o, [a]lways, never, or say what to do instead: ';
const MAX_REASON_CHARS = 4000;

const ANSWERS: [RegExp, Decision][] = [
  [/^y(es)?$/i, 'allow'],
  [/^a(lways)?$/i, 'allow_always'],
  [/^(no?)?$/i, 'reject'],
  [/^never$/i, 'never'],
];

/** Shows the whole call, for what is cut off could be what matters. */
export async function askApproval(action: Action, { signal }: ActionContext): Promise<Verdict> {
  note(`\n${action.name} ${visibleJson(action.arguments)}`);
  await discardTypeAhead();
  const typed = await readLine(QUESTION, { signal });
  if (typed.kind === 'interrupt') {
    // An answer would let the job go on while it is being cancelled.
    process.kill(process.pid, 'SIGINT');
    return new Promise(() => undefined);
  }
  const text = typed.kind === 'line' ? typed.text.trim() : '';
  const decision = ANSWERS.find(([pattern]) => pattern.test(text))?.[1];
  return decision ?? { decision: 'reject', reason: text.slice(0, MAX_REASON_CHARS) };
}
