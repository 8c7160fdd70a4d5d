import { parseJson, withTimeout } from '#base';
import { failure, type Limits, type Outcome, totalTokens } from '#protocol';
import { advanceCall } from './calls.js';
import type { RunState } from './fold.js';
import { checkFailed, invalidResult, NOT_JSON, repeatedCalls } from './prompts.js';
import { type Halt, haltFromSignal, type Log, type Run, Stop } from './run.js';
import { takeStep } from './step.js';

const REPEATS_TO_NUDGE = 3;
const MAX_REPEATS = 6;
const LONGEST_CYCLE = 4;

/**
 * Does the next thing that the log calls for, until the job ends, waits or is stopped.
 * Starting and resuming are the same: all that the loop knows is in `log.state`.
 */
export function runLoop(run: Run): Promise<Halt> {
  const { limits, log } = run;
  const message = `The job ran for its ${limits.seconds} s (limits.seconds).`;
  const msLeft = limits.seconds * 1000 - log.state.runningMs;
  const loop = async (signal: AbortSignal): Promise<Halt> => {
    for (;;) {
      const halt = await advance({ ...run, signal });
      if (halt) return halt;
    }
  };
  return withTimeout(run.signal, msLeft, loop, new Stop(failure('time_limit', message)));
}

async function advance(run: Run): Promise<Halt | undefined> {
  const { openCalls, awaitingReply, lastCheck, answer, submitted } = run.log.state;
  const isDone = openCalls.length === 0 && (answer !== undefined || submitted !== undefined);
  // A job that is done and has no check left to run completes, even if it is being stopped.
  if (isDone && (!run.check || lastCheck?.passed)) return conclude(run);
  if (run.signal.aborted) return haltFromSignal(run.signal);
  if (run.drain?.aborted) return { status: 'paused' };
  if (openCalls[0]) return advanceCall(run, openCalls[0]);
  if (isDone) return conclude(run);
  if (!awaitingReply) {
    const exceeded = findExceededLimit(run.log.state, run.limits);
    if (exceeded) return exceeded;
    nudgeIfRepeating(run.log);
  }
  return takeStep(run);
}

function nudgeIfRepeating(log: Log): void {
  const { trail, step, nudgedAtStep } = log.state;
  const repeats = countRepeats(trail);
  if (repeats < REPEATS_TO_NUDGE || nudgedAtStep === step) return;
  const nudge = repeatedCalls(repeats);
  log.append({ type: 'context.changed', data: { reason: 'nudged' }, private: { nudge } });
}

/** Completes the job if its result is valid and its check passes. Else it tells the model why not. */
async function conclude({ log, signal, validateResult, check }: Run): Promise<Outcome | undefined> {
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

/** The failure of a job that may take no further step, if it has reached one of its limits. */
function findExceededLimit(state: RunState, limits: Limits): Outcome | undefined {
  const { lastCheck, misses, usage, trail, step } = state;
  const attempts = `${limits.fix_attempts} attempt(s) (limits.fix_attempts)`;
  if (lastCheck && lastCheck.attempt >= limits.fix_attempts) {
    return failure('check_failed', `The check still failed after ${attempts}.`);
  }
  if (misses.length >= limits.fix_attempts) {
    const message = `There was no valid result after ${attempts}. ${misses.at(-1)}`;
    return failure('invalid_result', message);
  }

  const tokens = totalTokens(usage);
  if (tokens >= (limits.tokens ?? Infinity)) {
    const message = `The job has used ${tokens} tokens of its ${limits.tokens} (limits.tokens).`;
    return failure('budget_exceeded', message);
  }
  if (limits.usd !== undefined && tokens > 0 && (usage.usd ?? Infinity) >= limits.usd) {
    const spent = usage.usd === null ? 'a model without a price' : `$${usage.usd}`;
    const message = `The job has used ${spent}, and its budget is $${limits.usd} (limits.usd).`;
    return failure('budget_exceeded', message);
  }

  const repeats = countRepeats(trail);
  if (repeats >= MAX_REPEATS) {
    const message = `The model repeated the same tool calls ${repeats} times, with the same results.`;
    return failure('loop_detected', message);
  }
  if (step >= limits.steps) {
    return failure('step_limit', `The job had no answer after ${step} steps (limits.steps).`);
  }
  return undefined;
}

/**
 * How often the trail's last step, or last few steps, came round in a row. Running the same test
 * between different edits is progress, and does not count.
 */
export function countRepeats(trail: readonly string[]): number {
  let most = 0;
  for (let cycle = 1; cycle <= Math.min(LONGEST_CYCLE, trail.length); cycle++) {
    let length = cycle;
    while (length < trail.length && trail.at(-length - 1) === trail.at(cycle - length - 1))
      length++;
    most = Math.max(most, Math.floor(length / cycle));
  }
  return most;
}
