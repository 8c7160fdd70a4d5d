import { failure, type Limits, type Outcome, tokensOf } from '#protocol';
import type { RunState } from './fold.js';

const MAX_REPEATS = 6;
const LONGEST_CYCLE = 4;

/** The failure of a job that may take no further step, if it has reached one of its limits. */
export function findExceededLimit(state: RunState, limits: Limits): Outcome | undefined {
  const { lastCheck, misses, usage, trail, step } = state;
  const attempts = `${limits.fix_attempts} attempt(s) (limits.fix_attempts)`;
  if (lastCheck && lastCheck.attempt >= limits.fix_attempts) {
    return failure('check_failed', `The check still failed after ${attempts}.`);
  }
  if (misses.length >= limits.fix_attempts) {
    const message = `There was no valid result after ${attempts}. ${misses.at(-1)}`;
    return failure('invalid_result', message);
  }

  const tokens = tokensOf(usage);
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
