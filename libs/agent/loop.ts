import { failure } from '#protocol';
import { advanceCall } from './calls.js';
import { conclude, saysDone } from './conclusion.js';
import { countRepeats, findExceededLimit } from './limits.js';
import { repeatedCalls } from './prompts.js';
import { type Halt, haltOf, type Log, type Run, Stop } from './run.js';
import { takeStep } from './step.js';

const REPEATS_TO_NUDGE = 3;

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
  // A job that is done and has no check left to run completes, even if it is being stopped.
  if (isDone && (!run.check || lastCheck?.passed)) return conclude(run);
  if (run.signal.aborted) return haltOf(run.signal);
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
