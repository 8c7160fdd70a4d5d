import { endsWait, hasCode, type Job } from '#protocol';
import { getJob, type JobSnapshot } from '../jobs/queries.js';
import type { Store } from '../store.js';
import { parseFinalEntry } from './archive.js';
import { followEntries } from './follow.js';

/** Every entry starts with its type, so the others need no parsing. */
const ENDS = /^\{"type":"job\.(completed|failed|cancelled)"/;
const WAITS = /^\{"type":"job\.waiting"/;

export interface Wait {
  seconds: number;
  /** Go on waiting while the job waits for the caller. */
  untilEnded: boolean;
  signal: AbortSignal;
}

/** The job once it has ended or needs the caller, or as it stands when time is up. */
export async function waitForJob(store: Store, from: JobSnapshot, wait: Wait): Promise<Job> {
  let { job } = from;
  const until = wait.untilEnded ? 'ended' : undefined;
  if (endsWait(job, until) || wait.seconds === 0) return job;

  async function refresh(): Promise<void> {
    try {
      ({ job } = await getJob(store, job.key, job.id));
    } catch (error) {
      // An older view serves the caller better than an error that hides the job's id.
      if (!hasCode(error, 'unavailable')) throw error;
    }
  }

  const timeUp = new AbortController();
  const timer = setTimeout(() => timeUp.abort(), wait.seconds * 1000);
  try {
    const signal = AbortSignal.any([timeUp.signal, wait.signal]);
    for await (const entries of followEntries(store, job.id, from.lastEventId, signal)) {
      const last = entries.at(-1) ?? '';
      if (ENDS.test(last)) return parseFinalEntry(last);
      if (!entries.some((entry) => WAITS.test(entry))) continue;
      await refresh();
      if (endsWait(job, until)) return job;
    }
  } finally {
    clearTimeout(timer);
  }
  await refresh();
  return job;
}
