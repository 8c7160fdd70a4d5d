// The jobs that wait for an approval. The navigation shows their count, so the shell keeps them.
import { signal } from '@preact/signals';
import { useEffect, useRef } from 'preact/hooks';
import { EVERY_KEY, hasCode, type Job } from '#protocol';
import { clientFor, isLocal, me, widestOwner } from '../lib/auth.js';
import { collect, type Loading, useLoad } from '../lib/load.js';
import { useFeed } from '../lib/streams.js';

/** The newest this many waiting jobs are searched for approvals. */
export const MAX_WAITING = 1000;
const RELOAD_MS = 500;
/** An approver gets no feed of other keys' jobs. */
const POLL_MS = 10_000;

export interface Waiting {
  /** Oldest first. A child is a job of its own here. */
  jobs: Job[];
  isCut: boolean;
}

export const inbox = signal<Loading<Waiting>>();

export function listApprovals({ actions }: Job): Job['actions'] {
  return actions.filter(({ type }) => type === 'approval');
}

export function countApprovals(): number {
  return inbox.value?.value?.jobs.flatMap(listApprovals).length ?? 0;
}

/** Keeps `inbox` up to date. */
export function useInboxUpdates(): void {
  // Only the answer to a first list tells whether an agent names this key as its approver.
  const mayApprove = useRef(!me().admin && !isLocal());
  const { value, error, reload } = useLoad(async (stop): Promise<Waiting> => {
    const list = (owner: string): Promise<Job[]> =>
      collect(clientFor(owner).jobs.list({ status: 'waiting', limit: MAX_WAITING, signal: stop }));
    const listOthers = (): Promise<Job[]> =>
      list(EVERY_KEY).catch((failure: unknown) => {
        if (!hasCode(failure, 'forbidden')) throw failure;
        mayApprove.current = false;
        return [];
      });
    const lists = await Promise.all([list(widestOwner()), mayApprove.current ? listOthers() : []]);
    const jobs = [...new Map(lists.flat().map((job) => [job.id, job])).values()]
      .filter((job) => listApprovals(job).length > 0)
      .toSorted((a, b) => (a.id < b.id ? -1 : 1));
    return { jobs, isCut: lists.some(({ length }) => length === MAX_WAITING) };
  }, []);

  // A list that is on its way is not given up for the next, or a busy service would never show one.
  const due = useRef({ isDue: false, isLoading: true }).current;
  useEffect(() => {
    due.isLoading = value === undefined && error === undefined;
    inbox.value = { value, error, reload };
  }, [value, error]);

  useFeed((event) => {
    if (event.type !== 'job') return void (due.isDue = true);
    const asks = listApprovals(event.job).length > 0;
    const wasListed = value?.jobs.some(({ id }) => id === event.job.id);
    if (asks || wasListed || due.isLoading) due.isDue = true;
  });

  useEffect(() => {
    const poll = setInterval(() => (due.isDue ||= mayApprove.current && !document.hidden), POLL_MS);
    const refresh = setInterval(() => {
      if (!due.isDue || due.isLoading) return;
      Object.assign(due, { isDue: false, isLoading: true });
      reload();
    }, RELOAD_MS);
    return () => {
      clearInterval(poll);
      clearInterval(refresh);
      inbox.value = undefined;
    };
  }, []);
}
