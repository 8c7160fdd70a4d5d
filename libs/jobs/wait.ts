import { hasEnded, isFinalEvent, type Job, Refusal } from '#protocol';
import { followEvents } from './follow.js';
import { getJob, type JobSnapshot } from './queries.js';
import type { Store } from './store.js';

export interface Wait {
  seconds: number;
  /** Go on waiting while the job waits for the caller. */
  untilEnded: boolean;
  signal: AbortSignal;
}

export function hasReached(
  { status, actions }: Job,
  { untilEnded }: Pick<Wait, 'untilEnded'>,
): boolean {
  return hasEnded(status) || (status === 'waiting' && actions.length > 0 && !untilEnded);
}

/** The job once it has ended or needs the caller, or as it stands when time is up. */
export async function waitForJob(store: Store, from: JobSnapshot, wait: Wait): Promise<Job> {
  let { job } = from;
  if (hasReached(job, wait) || wait.seconds === 0) return job;

  async function refresh(): Promise<void> {
    try {
      ({ job } = await getJob(store, job.key, job.id));
    } catch (error) {
      // An older view serves the caller better than an error that hides the job's id.
      if (!(error instanceof Refusal && error.code === 'unavailable')) throw error;
    }
  }

  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), wait.seconds * 1000);
  try {
    const signal = AbortSignal.any([timeUp.signal, wait.signal]);
    for await (const frames of followEvents(store, job.id, from.lastEventId, signal)) {
      if (!frames.some(({ type }) => isFinalEvent(type) || type === 'job.waiting')) continue;
      await refresh();
      if (hasReached(job, wait)) return job;
    }
  } finally {
    clearTimeout(timer);
  }
  await refresh();
  return job;
}
