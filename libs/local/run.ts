import { type Halt, haltFromSignal } from '#agent';
import { errorMessage, unlessAborted } from '#base';
import { failure, type Outcome } from '#protocol';
import { finishRun, runJob, type Services } from '#runtime';
import { LOCAL, type LocalJob } from './job.js';
import { openTurnFile } from './journal.js';
import type { SessionTable } from './sessions.js';

/** What the jobs of one folder share. */
export interface Engine {
  services: Services;
  sessions: SessionTable;
  /** Oldest first, by id. */
  jobs: Map<string, LocalJob>;
  forgetsCancelled: boolean;
  closing: AbortSignal;
}

/** Takes a job from its place behind `earlier` to its final event, whatever goes wrong. */
export async function runToEnd(engine: Engine, job: LocalJob, earlier: LocalJob[]): Promise<void> {
  const outcome = await run(engine, job, earlier).catch((error: unknown): Outcome => {
    const halt = job.signal.aborted ? haltFromSignal(job.signal) : undefined;
    const isOutcome = halt?.status === 'cancelled' || halt?.status === 'failed';
    return isOutcome ? halt : failure('internal', errorMessage(error));
  });
  job.outcome = outcome;
  const isForgotten = outcome.status === 'cancelled' && engine.forgetsCancelled;
  const { memoryError } = await finishRun({
    id: job.id,
    input: job.input,
    log: job,
    folders: job.session.folders,
    aroundCommit: isForgotten ? () => Promise.resolve() : job.file?.aroundCommit,
  });
  await job.file?.close(memoryError !== undefined).catch((error: unknown) => {
    engine.services.logger.warn(`The log of ${job.id} cannot be removed (${errorMessage(error)}).`);
  });
  job.end(outcome);
}

async function run(engine: Engine, job: LocalJob, earlier: LocalJob[]): Promise<Outcome> {
  const { services, sessions } = engine;
  const { input, session, signal } = job;
  await unlessAborted(
    Promise.all([session.erased, ...earlier.map((other) => other.ended())]),
    signal,
  );
  job.start();
  const onFailure = (error: unknown): void =>
    job.stop(failure('internal', `The log cannot be written (${errorMessage(error)}).`));
  job.file = session.journal && (await openTurnFile(session.journal, job, onFailure));
  // The file has to have the messages that came before it was open.
  for (const message of job.state.steering.added) job.file?.write(message);

  /** No other job needs the slot, so tools keep their state for as long as the answer takes. */
  async function awaitAnswer(halt: Extract<Halt, { status: 'waiting' }>): Promise<boolean> {
    const isSettled = (): boolean => !job.openActions.some(({ id }) => id === halt.blockedOn);
    job.refuseIfInterrupted();
    if (isSettled()) return true;
    job.append({ type: 'job.waiting', data: { actions: job.openActions.map(({ id }) => id) } });
    await job.until(isSettled, signal);
    job.append({ type: 'job.resumed', data: { worker: services.worker, reason: 'action' } });
    return true;
  }

  for (;;) {
    const halt = await runJob(services, {
      id: job.id,
      key: LOCAL,
      input,
      loadFiles: () => Promise.resolve(job.request.files),
      siblings: async () =>
        [...sessions.values()]
          .filter((other) => other !== session)
          .map(({ name, folders }) => ({ name, memory: folders.memory }))
          .toReversed(),
      standing: session.standing,
      previousAgent: job.previousAgent,
      log: job,
      folders: session.folders,
      signal,
      linger: awaitAnswer,
      alwaysLingers: true,
    });
    const { status } = halt;
    if (status === 'waiting' || status === 'paused' || status === 'stalled') continue;
    if (job.decide(halt)) return halt;
  }
}
