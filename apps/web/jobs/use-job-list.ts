import { useEffect, useMemo, useRef, useState } from 'preact/hooks';
import type { Job } from '#protocol';
import { clientFor, widestOwner } from '../lib/auth.js';
import { collect, type Pages, usePages } from '../lib/load.js';
import { useFeed } from '../lib/streams.js';
import { applyChanges, belongsInList, type ListFilter } from './live-list.js';

const BATCH_MS = 200;
/** After this many new jobs the list is loaded afresh, so that a page left open does not grow. */
const MAX_ARRIVALS = 2000;
/** The feed tells only of changes of status, so the cost of the newest running jobs is asked for. */
const RUNNING = { everyMs: 5000, limit: 100 };

export interface JobList extends Pages<Job> {
  /** There are newer jobs, which were kept out while `holdsNew` said so. `reload` brings them. */
  hasNewer: boolean;
}

/** A list of jobs that follows the feed. */
export function useJobList(filter: ListFilter, holdsNew = (): boolean => false): JobList {
  const { key, ...conditions } = filter;
  const inputs = [JSON.stringify(filter)];
  const [hasNewer, setHasNewer] = useState(false);
  // Changes wait here while the list loads, since its answer may be older than they are.
  const feed = useMemo(
    () => ({ changes: new Map<string, Job>(), isLoading: true, arrivals: 0 }),
    inputs,
  );
  const pages = usePages(
    async function* (page) {
      if (!page.after) Object.assign(feed, { isLoading: true, arrivals: 0 }).changes.clear();
      yield* clientFor(key ?? widestOwner()).jobs.list({ ...conditions, ...page });
      if (page.after) return;
      feed.isLoading = false;
      setHasNewer(false);
    },
    ({ id }) => id,
    inputs,
  );

  useFeed((event) => {
    if (event.type !== 'job') pages.reload();
    else if (feed.changes.size < MAX_ARRIVALS) feed.changes.set(event.job.id, event.job);
    else pages.reload();
  });

  function takeChanges(): void {
    if (feed.isLoading || feed.changes.size === 0 || !pages.value) return;
    const newest = pages.value[0]?.id ?? '';
    const belongs = (job: Job): boolean => belongsInList(job, filter);
    const changes = [...feed.changes.values()];
    feed.changes.clear();
    const arrived = changes.filter((job) => job.id > newest && belongs(job)).length;
    const holds = arrived > 0 && (hasNewer || holdsNew());
    if (holds) setHasNewer(true);
    else feed.arrivals += arrived;
    if (feed.arrivals > MAX_ARRIVALS) return pages.reload();
    const taken = holds ? changes.filter(({ id }) => id <= newest) : changes;
    pages.update((jobs) => applyChanges(jobs, taken, belongs, pages.hasMore));
  }

  async function refreshRunning(signal: AbortSignal): Promise<void> {
    if (document.hidden || !pages.value?.some(({ status }) => status === 'running')) return;
    const asked = { ...conditions, status: 'running', limit: RUNNING.limit, signal } as const;
    const running = await collect(clientFor(key ?? widestOwner()).jobs.list(asked));
    const byId = new Map(running.map((job) => [job.id, job]));
    // A job that the feed has moved on meanwhile stays as the feed gave it.
    pages.update((jobs) =>
      jobs.map((job) => (job.status === 'running' && byId.get(job.id)) || job),
    );
  }

  const latest = useRef({ takeChanges, refreshRunning });
  latest.current = { takeChanges, refreshRunning };
  useEffect(() => {
    // A refresh that fails leaves the figures as they were, and the next one follows.
    const refresh = (): void =>
      void latest.current
        .refreshRunning(AbortSignal.timeout(RUNNING.everyMs))
        .catch(() => undefined);
    const timers = [
      setInterval(() => latest.current.takeChanges(), BATCH_MS),
      setInterval(refresh, RUNNING.everyMs),
    ];
    return () => timers.forEach((timer) => clearInterval(timer));
  }, []);

  return { ...pages, hasNewer };
}
