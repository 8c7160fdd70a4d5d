import { withTimeout } from '#base';
import { endsWait, hasCode, type Job, type WaitOptions } from '#protocol';
import { getJob, type JobSnapshot } from '../jobs/queries.js';
import type { Store } from '../store.js';
import { parseFinalEntry } from './archive.js';
import { followEntries } from './follow.js';

/** Every entry starts with its type, so the others need no parsing. */
const ENDS = /^\{"type":"job\.(completed|failed|cancelled)"/;
const WAITS = /^\{"type":"job\.waiting"/;

/** The job once it has ended or needs the caller, or as it stands when time is up. */
export async function waitForJob(
  store: Store,
  { job, lastEventId }: JobSnapshot,
  { seconds, until, signal }: WaitOptions & { seconds: number },
): Promise<Job> {
  if (endsWait(job, until) || seconds === 0) return job;

  async function refresh(): Promise<void> {
    try {
      ({ job } = await getJob(store, job.key, job.id));
    } catch (error) {
      // An older view serves the caller better than an error that hides the job's id.
      if (!hasCode(error, 'unavailable')) throw error;
    }
  }

  return withTimeout(signal, seconds * 1000, async (over) => {
    for await (const entries of followEntries(store, job.id, lastEventId, over)) {
      const last = entries.at(-1) ?? '';
      if (ENDS.test(last)) return parseFinalEntry(last);
      if (!entries.some((entry) => WAITS.test(entry))) continue;
      await refresh();
      if (endsWait(job, until)) return job;
    }
    await refresh();
    return job;
  });
}
