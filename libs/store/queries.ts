import { type Job, JobId, type JobStatus, type List, pageOf, Refusal } from '#protocol';
import { FinalEntry, readEndedJob } from './archive.js';
import { DamagedFile } from './damage.js';
import { loadInput } from './inputs.js';
import { describeJob, View } from './record.js';
import { Strings } from './scripts.js';
import type { Store } from './store.js';

/** A page stops early once its prompts and answers come to this. */
const PAGE_CHARS = 16 * 1024 * 1024;
const FETCHED_TOGETHER = 20;

/** A job as it stood after one of its events. */
export interface JobSnapshot {
  job: Job;
  lastEventId: number;
}

export async function snapshotOf(store: Store, view: View): Promise<JobSnapshot> {
  const { id, record, finalEntry } = view;
  const ended = finalEntry === null ? undefined : FinalEntry.parse(JSON.parse(finalEntry)).data;
  if ('events' in record) {
    const job = ended ?? (await readEndedJob(store, id, record.final_at));
    return { job, lastEventId: record.events };
  }
  const job =
    ended ?? describeJob(id, record, await loadInput(store, id, record.input), view.actions);
  return { job, lastEventId: view.logLength };
}

export async function findJob(
  store: Store,
  key: string,
  id: string,
): Promise<JobSnapshot | undefined> {
  if (!JobId.safeParse(id).success) return undefined;
  const { verdict, values } = await store.call('get-job', { job: id });
  const view = verdict === 'found' ? View.parse(values[0]) : undefined;
  if (view?.record.key !== key) return undefined;
  try {
    return await snapshotOf(store, view);
  } catch (error) {
    // It can be archived or deleted, and lose its files, between the two reads.
    const again = await store.call('get-job', { job: id });
    if (again.verdict === 'missing') return undefined;
    const later = View.parse(again.values[0]);
    if (later.record.status !== view.record.status) return snapshotOf(store, later);
    throw error;
  }
}

/** One damaged file must not take a whole list with it. */
async function findListed(store: Store, key: string, id: string): Promise<JobSnapshot | undefined> {
  try {
    return await findJob(store, key, id);
  } catch (error) {
    if (!(error instanceof DamagedFile)) throw error;
    store.logger.error({ job: id }, error.message);
    return undefined;
  }
}

/** Another key's job is not found either. */
export async function getJob(store: Store, key: string, id: string): Promise<JobSnapshot> {
  const snapshot = await findJob(store, key, id);
  if (!snapshot) throw new Refusal('not_found', 'There is no such job.');
  return snapshot;
}

export interface JobFilter {
  limit: number;
  after?: string;
  status?: JobStatus;
  session?: string;
}

export async function listJobs(store: Store, key: string, filter: JobFilter): Promise<List<Job>> {
  const { limit, after, status, session } = filter;
  const { values } = await store.call('list-jobs', {
    key,
    count: limit + 1,
    after,
    status,
    session,
  });
  const page = pageOf(Strings.parse(values[0]), limit, (id) => id);
  const data: Job[] = [];
  let chars = 0;
  for (let from = 0; from < page.data.length; from += FETCHED_TOGETHER) {
    const ids = page.data.slice(from, from + FETCHED_TOGETHER);
    for (const found of await Promise.all(ids.map((id) => findListed(store, key, id)))) {
      if (!found || (status && found.job.status !== status)) continue;
      if (chars > PAGE_CHARS) return { data, has_more: true, last_id: data.at(-1)?.id ?? null };
      data.push(found.job);
      chars += found.job.prompt.length + (found.job.output?.length ?? 0);
    }
  }
  return { ...page, data };
}

export async function cancelJob(store: Store, id: string): Promise<void> {
  await store.call('cancel', { job: id });
}

export async function countJobs({ redis }: Store, status: JobStatus): Promise<number> {
  if (redis.status !== 'ready') throw new Refusal('unavailable', 'Redis cannot be reached.');
  return Number(await redis.hget('errand:counts', status));
}
