import { parseJsonOrThrow } from '#base';
import {
  DEFAULT_WAIT_SECONDS,
  type EventsOptions,
  hasEnded,
  isFinalEvent,
  type Job,
  type JobEvent,
  Refusal,
  refusals,
  type WaitOptions,
} from '#protocol';
import { type EventFrame, followEvents, type JobSnapshot, type Store, waitForJob } from '#store';

/** What a route needs of a job that it has found. */
export type OpenJob = Pick<JobReader, 'job' | 'wait' | 'frames'>;

/** A job as it was just read, and the ways to follow it from there. */
export class JobReader {
  constructor(
    private readonly store: Store,
    readonly snapshot: JobSnapshot,
  ) {}

  get job(): Job {
    return this.snapshot.job;
  }

  /** As `Jobs.wait`, except that an aborted signal gives the job as it stands. */
  wait({ seconds = DEFAULT_WAIT_SECONDS, until, signal }: WaitOptions): Promise<Job> {
    return waitForJob(this.store, this.snapshot, { seconds, until, signal });
  }

  /**
   * The events as JSON text, in batches, or undefined if there are none to come. They stop early on
   * the signal, and if the job is deleted.
   */
  frames(options: EventsOptions): AsyncIterable<EventFrame[]> | undefined {
    const { after = 0, follow = true, signal = new AbortController().signal } = options;
    const { job, lastEventId } = this.snapshot;
    if (after > lastEventId && !hasEnded(job.status)) throw refusals.pastLastEvent(lastEventId);
    if (after >= lastEventId && (hasEnded(job.status) || !follow)) return undefined;
    const batches = followEvents(this.store, job.id, after, signal);
    return follow ? batches : framesUpTo(lastEventId, batches, signal);
  }

  /** As `Jobs.events`. */
  async *events(options: EventsOptions): AsyncGenerator<JobEvent, void> {
    const batches = this.frames(options);
    if (!batches) return;
    for await (const frames of batches) {
      for (const { type, json } of frames) {
        options.signal?.throwIfAborted();
        // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- errand wrote it, and a newer worker's types must come through
        yield parseJsonOrThrow(json) as JobEvent;
        if (isFinalEvent(type)) return;
      }
    }
    options.signal?.throwIfAborted();
    if (options.follow !== false) throw refusals.noJob();
  }
}

/** Throws if the events stop early, since a reader cannot tell that by a missing final event. */
async function* framesUpTo(
  lastId: number,
  batches: AsyncIterable<EventFrame[]>,
  signal: AbortSignal,
): AsyncGenerator<EventFrame[]> {
  for await (const frames of batches) {
    const reached = frames.at(-1)?.id ?? 0;
    // A whole batch stays the one that other readers have.
    yield reached > lastId ? frames.filter(({ id }) => id <= lastId) : frames;
    if (reached >= lastId) return;
  }
  signal.throwIfAborted();
  throw new Refusal('unavailable', "The job's events could not be read to their end.");
}
