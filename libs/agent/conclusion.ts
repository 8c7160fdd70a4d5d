import { parseJson } from '#base';
import { failure, type Outcome, tokensOf } from '#protocol';
import type { RunState } from './fold.js';
import type { Run } from './types.js';

export const RESULT_TOOL = 'submit_result';

export function saysDone({ answer, submitted, openCalls }: RunState): boolean {
  return openCalls.length === 0 && (answer !== undefined || submitted !== undefined);
}

/** Completes the job if its result is valid and its check passes. Else it tells the model why not. */
export async function conclude({
  log,
  signal,
  validateResult,
  check,
}: Run): Promise<Outcome | undefined> {
  const { answer = '', submitted, lastCheck } = log.state;
  const result = submitted ? submitted.value : validateResult && jsonIn(answer);
  // A result is judged before its check. A miss after that would let unchecked work complete.
  if (validateResult && !submitted && !lastCheck?.passed) {
    const miss = result === undefined ? 'Your reply is not JSON.' : await validateResult(result);
    if (miss !== undefined) {
      const feedback = `${miss}\nCall ${RESULT_TOOL} with a result that fits its schema.`;
      log.append({
        type: 'context.changed',
        data: { reason: 'invalid_result' },
        private: { feedback, miss },
      });
      return undefined;
    }
  }
  if (!check || lastCheck?.passed) return { status: 'completed', result };

  // A command is a side effect, so the job must still be ours.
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
      private: {
        feedback: verdict.passed
          ? undefined
          : `The check failed. Fix the cause, then finish again.\n${verdict.output}`,
      },
    });
  }
  return undefined;
}

/** The whole text, or else its last fenced block. */
function jsonIn(text: string): unknown {
  const whole = parseJson(text);
  return whole === undefined
    ? parseJson(
        text
          .split('```')
          .at(-2)
          ?.replace(/^json\w?/i, '') ?? '',
      )
    : whole;
}

/** The end of a job that has used up its attempts or its budget. */
export function exhaustion({ log, limits }: Run): Outcome | undefined {
  const { lastCheck, misses, usage } = log.state;
  const attempts = `${limits.fix_attempts} attempt(s) (limits.fix_attempts)`;
  if (lastCheck && lastCheck.attempt >= limits.fix_attempts) {
    return failure('check_failed', `The check still failed after ${attempts}.`);
  }
  if (misses.length >= limits.fix_attempts) {
    return failure(
      'invalid_result',
      `There was no valid result after ${attempts}. ${misses.at(-1)}`,
    );
  }
  const tokens = tokensOf(usage);
  if (tokens >= (limits.tokens ?? Infinity)) {
    return failure(
      'budget_exceeded',
      `The job has used ${tokens} tokens of its ${limits.tokens} (limits.tokens).`,
    );
  }
  if (limits.usd === undefined || tokens === 0 || (usage.usd ?? Infinity) < limits.usd)
    return undefined;
  const spent = usage.usd === null ? 'a model without a price' : `$${usage.usd}`;
  return failure(
    'budget_exceeded',
    `The job has used ${spent}, and its budget is $${limits.usd} (limits.usd).`,
  );
}
