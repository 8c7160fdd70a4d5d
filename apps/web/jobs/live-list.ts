import { type Job, type JobConditions, meetsConditions } from '#protocol';

export interface ListFilter extends JobConditions {
  key?: string;
}

export function belongsInList(job: Job, filter: ListFilter): boolean {
  const { key = job.key, session = job.session } = filter;
  return key === job.key && session === job.session && meetsConditions(job, filter);
}

/**
 * Takes changed jobs into the loaded part of a list, which is newest first. If the list has more,
 * a job that is older than all of those is left for its page to bring.
 */
export function applyChanges(
  loaded: Job[],
  changes: Iterable<Job>,
  belongs: (job: Job) => boolean,
  hasMore: boolean,
): Job[] {
  const jobs = [...loaded];
  const oldest = hasMore ? (loaded.at(-1)?.id ?? '') : '';
  for (const job of changes) {
    if (job.id < oldest) continue;
    const at = findPlace(jobs, job.id);
    jobs.splice(at, jobs[at]?.id === job.id ? 1 : 0, ...(belongs(job) ? [job] : []));
  }
  return jobs;
}

/** Ids sort by time, so this is a binary search. */
function findPlace(jobs: Job[], id: string): number {
  let [low, high] = [0, jobs.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((jobs[middle]?.id ?? '') > id) low = middle + 1;
    else high = middle;
  }
  return low;
}
