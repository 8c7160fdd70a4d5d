import { parseJson } from '#base';
import type { Outcome } from '#protocol';
import type { RunState } from './fold.js';
import { checkFailed, invalidResult, NOT_JSON } from './prompts.js';
import type { Run } from './run.js';

export function saysDone({ answer, submitted, openCalls }: RunState): boolean {
  return openCalls.length === 0 && (answer !== undefined || submitted !== undefined);
}

/** Completes the job if its result is valid and its check passes. Else it tells the model why not. */
export async function conclude({
  log,
  signal,
  validateResult,
  check,
}: Pick<Run, 'log' | 'signal' | 'validateResult' | 'check'>): Promise<Outcome | undefined> {
  const { answer = '', submitted, lastCheck } = log.state;
  const result = submitted ? submitted.value : validateResult && findJson(answer);
  // The result is not judged again once the check has passed: sending the model back then would
  // let the job complete with work that was never checked.
  if (validateResult && !submitted && !lastCheck?.passed) {
    const miss = result === undefined ? NOT_JSON : await validateResult(result);
    if (miss !== undefined) {
      log.append({
        type: 'context.changed',
        data: { reason: 'invalid_result' },
        private: { feedback: invalidResult(miss), miss },
      });
      return undefined;
    }
  }
  if (!check || lastCheck?.passed) return { status: 'completed', result };

  // The check has side effects, so this run first makes sure that it still holds the job.
  await log.sync();
  const verdict = signal.aborted
    ? undefined
    : await check(signal).catch((error: unknown) => {
        if (!signal.aborted) throw error;
      });
  if (verdict) {
    log.append({
      type: 'check.ended',
      data: { ...verdict, attempt: (lastCheck?.attempt ?? 0) + 1 },
      private: { feedback: verdict.passed ? undefined : checkFailed(verdict.output) },
    });
  }
  return undefined;
}

/** Parses the whole text, or else its last fenced block. */
function findJson(text: string): unknown {
  const whole = parseJson(text);
  if (whole !== undefined) return whole;
  const block = text.split('```').at(-2) ?? '';
  return parseJson(block.replace(/^json\w?/i, ''));
}
