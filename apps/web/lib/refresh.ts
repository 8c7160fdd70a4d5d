// Hooks that keep what a page has loaded up to date.
import { useEffect, useRef } from 'preact/hooks';
import type { Job } from '#protocol';
import type { Loading, Pages } from './load.js';
import { useFeed } from './streams.js';

/** On a busy service the feed never rests, and each reload counts against the key's rate. */
const LEAST_GAP_MS = 2000;

type Reloadable = Pick<Loading<unknown>, 'reload'> & Partial<Pick<Pages<unknown>, 'hasGrown'>>;

/** Calls `reload` when `revision` changes, but not for its first value. */
export function useRefresh(reload: () => void, revision: unknown): void {
  const last = useRef(revision);
  useEffect(() => {
    if (last.current !== revision) reload();
    last.current = revision;
  }, [revision]);
}

/** Reloads at this interval while the tab is in view. */
export function useRefreshEvery(loading: Reloadable, ms: number | undefined): void {
  const refresh = useGentleReload(loading);
  useEffect(() => {
    if (ms === undefined) return undefined;
    const timer = setInterval(() => document.hidden || refresh(), ms);
    return () => clearInterval(timer);
  }, [ms]);
}

/** Reloads when a job that matters changes status: at once, and then with gaps. */
export function useRefreshOnJobs(
  loading: Reloadable,
  matters: (job: Job) => boolean = () => true,
): void {
  const refresh = useGentleReload(loading);
  const gap = useRef<{ timer?: ReturnType<typeof setTimeout>; isDue?: boolean }>({}).current;
  function refreshAndRest(): void {
    gap.isDue = false;
    refresh();
    gap.timer = setTimeout(() => {
      gap.timer = undefined;
      if (gap.isDue) refreshAndRest();
    }, LEAST_GAP_MS);
  }
  useFeed((event) => {
    if (event.type === 'job' && !matters(event.job)) return;
    if (gap.timer === undefined) refreshAndRest();
    else gap.isDue = true;
  });
  useEffect(() => () => clearTimeout(gap.timer), []);
}

/** A list that the reader has added pages to is left alone, because a reload would drop them. */
function useGentleReload(loading: Reloadable): () => void {
  const latest = useRef(loading);
  latest.current = loading;
  return () => {
    if (!latest.current.hasGrown) latest.current.reload();
  };
}
