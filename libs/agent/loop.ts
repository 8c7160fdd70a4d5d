import { failure, type Outcome } from '#protocol';
import { advanceCall } from './calls.js';
import { conclude, exhaustion, saysDone } from './conclusion.js';
import { NUDGE_AT, repeatsAtEnd, STOP_AT } from './repetition.js';
import { takeStep } from './step.js';
import { type Halt, haltOf, type Run, Stop } from './types.js';

/**
 * Does the next thing that the log calls for, until the job ends, waits or is stopped.
 * Starting and resuming are the same: all that the loop knows is in `log.state`.
 */
export async function runLoop(run: Run): Promise<Halt> {
  const { limits, log } = run;
  const overtime = new Stop(
    failure('time_limit', `The job ran for its ${limits.seconds} s (limits.seconds).`),
  );
  const clock = new AbortController();
  const timer = setTimeout(
    () => clock.abort(overtime),
    limits.seconds * 1000 - log.state.runningMs,
  );
  const timed = { ...run, signal: AbortSignal.any([run.signal, clock.signal]) };
  try {
    for (;;) {
      const halt = await advance(timed);
      if (halt) return halt;
    }
  } finally {
    clearTimeout(timer);
  }
}

async function advance(run: Run): Promise<Halt | undefined> {
  const { openCalls, awaitingReply, lastCheck } = run.log.state;
  const isDone = saysDone(run.log.state);
  // With no command left to run, a finished job is not cancelled or handed over any more.
  if (isDone && (!run.check || lastCheck?.passed)) return conclude(run);
  if (run.signal.aborted) return haltOf(run.signal);
  if (run.drain?.aborted) return { status: 'paused' };
  if (openCalls[0]) return advanceCall(run, openCalls[0]);
  if (isDone) return conclude(run);
  const refusal = awaitingReply ? undefined : (exhaustion(run) ?? vetNextStep(run));
  return refusal ?? takeStep(run);
}

function vetNextStep({ log, limits }: Run): Outcome | undefined {
  const { trail, step, nudgedAtStep } = log.state;
  const repeats = repeatsAtEnd(trail);
  if (repeats >= STOP_AT) {
    return failure(
      'loop_detected',
      `The model repeated the same tool calls ${repeats} times, with the same results.`,
    );
  }
  if (step >= limits.steps) {
    return failure('step_limit', `The job had no answer after ${step} steps (limits.steps).`);
  }
  if (repeats >= NUDGE_AT && nudgedAtStep !== step) {
    const nudge = `[You have repeated the same calls ${repeats} times with the same results. Do something else, or give your final answer.]`;
    log.append({ type: 'context.changed', data: { reason: 'nudged' }, private: { nudge } });
  }
  return undefined;
}
