import { hasEnded, type Job, Refusal } from '#protocol';
import { FinalEntry } from './archive.js';
import { followEntries } from './follow.js';
import { getJob, type JobSnapshot } from './queries.js';
import type { Store } from './store.js';

/** Every entry starts with its type, so the others need no parsing. */
const ENDS = /^\{"type":"job\.(completed|failed|cancelled)"/;
const WAITS = /^\{"type":"job\.waiting"/;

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
    for await (const entries of followEntries(store, job.id, from.lastEventId, signal)) {
      const last = entries.at(-1) ?? '';
      if (ENDS.test(last)) return FinalEntry.parse(JSON.parse(last)).data;
      if (!entries.some((entry) => WAITS.test(entry))) continue;
      await refresh();
      if (hasReached(job, wait)) return job;
    }
  } finally {
    clearTimeout(timer);
  }
  await refresh();
  return job;
}
