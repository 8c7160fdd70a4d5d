import { failure, type Limits, type Outcome, totalTokens } from '#protocol';
import type { RunState, StepTrace } from './fold.js';
import * as prompts from './prompts.js';
import type { Log } from './run.js';

const REPEATS_TO_NUDGE = 3;
const MAX_REPEATS = 6;
const LONGEST_CYCLE = 4;
const STEPS_OF_NOTICE = 3;

/** Gives the failure of a job that may take no further step. Otherwise it prepares that step. */
export function enforceLimits(log: Log, limits: Limits): Outcome | undefined {
  const outOfAttempts = findSpentAttempts(log.state, limits);
  const model = log.state.start?.escalate?.[0];
  if (outOfAttempts && model === undefined) return outOfAttempts;
  const exceeded = findExceededLimit(log.state, limits);
  if (exceeded) return exceeded;
  if (outOfAttempts) {
    log.append({ type: 'context.changed', data: { reason: 'escalated', model }, private: {} });
  }
  const repeats = countRepeats(log.state.trail);
  if (repeats >= MAX_REPEATS) {
    const message = `The model repeated the same tool calls ${repeats} times, with the same results.`;
    return failure('loop_detected', message);
  }
  warnModel(log, repeats, limits.steps - log.state.step);
  return undefined;
}

function findSpentAttempts(
  { failedChecks, misses }: RunState,
  { fix_attempts: most }: Limits,
): Outcome | undefined {
  const attempts = `${most} ${most === 1 ? 'attempt' : 'attempts'} (limits.fix_attempts)`;
  if (failedChecks >= most) {
    return failure('check_failed', `The check still failed after ${attempts}.`);
  }
  if (misses.length >= most) {
    const message = `There was no valid result after ${attempts}. ${misses.at(-1)}`;
    return failure('invalid_result', message);
  }
  return undefined;
}

function findExceededLimit({ usage, step }: RunState, limits: Limits): Outcome | undefined {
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
  if (step >= limits.steps) {
    return failure('step_limit', `The job had no answer after ${step} steps (limits.steps).`);
  }
  return undefined;
}

/** Tells the model of a limit that it is about to reach, once a step. */
function warnModel(log: Log, repeats: number, stepsLeft: number): void {
  const { step, nudgedAtStep } = log.state;
  if (step === 0 || nudgedAtStep === step) return;
  const notes = [
    repeats >= REPEATS_TO_NUDGE && prompts.repeatedCalls(repeats),
    stepsLeft === STEPS_OF_NOTICE && prompts.fewStepsLeft(stepsLeft),
    stepsLeft === 1 && prompts.LAST_STEP,
  ];
  const nudge = notes.filter(Boolean).join('\n');
  if (!nudge) return;
  log.append({ type: 'context.changed', data: { reason: 'nudged' }, private: { nudge } });
  if (stepsLeft === 1) {
    const message = `The model was told to answer at step ${step + 1} (limits.steps), so its work may be unfinished.`;
    log.append({ type: 'warning', data: { code: 'last_step', message } });
  }
}

/**
 * How often the trail's last step, or last few steps, came round in a row. Running the same test
 * between different edits is progress, and does not count. Nor do rounds that mostly wait.
 */
export function countRepeats(trail: readonly StepTrace[]): number {
  const callsAt = (back: number): string | undefined => trail.at(-back - 1)?.calls;
  let most = 0;
  for (let cycle = 1; cycle <= Math.min(LONGEST_CYCLE, trail.length); cycle++) {
    let length = cycle;
    while (length < trail.length && callsAt(length) === callsAt(length - cycle)) length++;
    const rounds = Math.floor(length / cycle);
    const waits = trail.slice(-length).filter(({ waited }) => waited).length;
    if (waits <= rounds / 2) most = Math.max(most, rounds);
  }
  return most;
}
