import { type Halt, haltOf } from '#agent';
import { messageOf, unlessAborted } from '#base';
import { failure, type Outcome } from '#protocol';
import { finishRun, runJob, type Services } from '#runtime';
import { LOCAL, type LocalJob } from './job.js';
import type { LocalSession, SessionTable } from './sessions.js';

export interface Turn {
  job: LocalJob;
  session: LocalSession;
  /** The session's jobs that came first and have not ended. */
  earlier: LocalJob[];
  /** The job may search the summaries of the other sessions. */
  sessions: SessionTable;
  forgetsCancelled: boolean;
}

/** Takes a job from the queue to its final event, whatever goes wrong on the way. */
export async function runToEnd(services: Services, turn: Turn): Promise<void> {
  const { job } = turn;
  const outcome = await run(services, turn).catch((error: unknown): Outcome => {
    const halt = job.signal.aborted ? haltOf(job.signal) : undefined;
    const isOutcome = halt?.status === 'cancelled' || halt?.status === 'failed';
    return isOutcome ? halt : failure('internal', messageOf(error));
  });
  const isForgotten = outcome.status === 'cancelled' && turn.forgetsCancelled;
  const { memoryError } = await finishRun({
    id: job.id,
    input: job.input,
    log: job,
    folders: turn.session.folders,
    aroundCommit: isForgotten ? () => Promise.resolve() : job.file?.aroundCommit,
  });
  await job.file?.close(memoryError !== undefined).catch((error: unknown) => {
    services.logger.warn(`The log of ${job.id} cannot be removed (${messageOf(error)}).`);
  });
  job.end(outcome);
}

async function run(
  services: Services,
  { job, session, earlier, sessions }: Turn,
): Promise<Outcome> {
  const { input, signal } = job;
  await unlessAborted(Promise.all(earlier.map((other) => other.ended())), signal);
  job.start();
  job.file = await session.journal?.(job, (error) =>
    job.stop(failure('internal', `The log cannot be written (${messageOf(error)}).`)),
  );

  /** No other job needs the slot, so tools keep their state for as long as the answer takes. */
  async function awaitAnswer(halt: Extract<Halt, { status: 'waiting' }>): Promise<boolean> {
    const isSettled = (): boolean => !job.openActions.some(({ id }) => id === halt.blockedOn);
    if (isSettled()) return true;
    job.append({ type: 'job.waiting', data: { actions: job.openActions.map(({ id }) => id) } });
    await job.until(isSettled, signal);
    job.append({ type: 'job.resumed', data: { worker: services.worker, reason: 'action' } });
    return true;
  }

  for (;;) {
    const halt = await runJob(services, {
      key: LOCAL,
      input,
      loadFiles: () => Promise.resolve(job.request.files),
      siblings: async () =>
        [...sessions.values()]
          .filter((other) => other !== session)
          .map(({ name, folders }) => ({ name, memory: folders.memory }))
          .toReversed(),
      standing: session.standing,
      log: job,
      folders: session.folders,
      signal,
      linger: awaitAnswer,
    });
    if (halt.status === 'waiting') await awaitAnswer(halt);
    else if (halt.status !== 'paused') return halt;
  }
}
