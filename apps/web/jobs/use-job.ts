import { useEffect, useRef, useState } from 'preact/hooks';
import { EVERY_KEY, hasEnded, type Job, type JobEvent } from '#protocol';
import { clientFor, widestOwner } from '../lib/auth.js';
import { type Loading, useLoad } from '../lib/load.js';
import { followEvents } from '../lib/streams.js';
import { Timeline, type TimelineState } from './timeline.js';

const REFRESH_MS = 1000;

/** A job's own fields do not change with a piece of text or of output. */
const isPiece = ({ type }: JobEvent): boolean => /\.(delta|output)$/.test(type);

export interface LiveJob {
  job: Loading<Job>;
  timeline: Loading<TimelineState>;
}

/** A job and its timeline, both kept up to date. `key` is the job's, if the address names it. */
export function useJob(id: string, key: string | null): LiveJob {
  const owner = key && key !== EVERY_KEY ? key : widestOwner();
  const job = useLoad((signal) => clientFor(owner).jobs.get(id, { signal }), [id, owner]);
  const [state, setState] = useState<TimelineState>();
  const latest = useRef(job);
  latest.current = job;
  const timer = useRef<ReturnType<typeof setTimeout>>(null);
  const refreshedAt = useRef(0);

  function refreshSoon(): void {
    const { value, reload } = latest.current;
    if (timer.current || (value && hasEnded(value.status))) return;
    timer.current = setTimeout(
      () => {
        timer.current = null;
        refreshedAt.current = Date.now();
        reload();
      },
      Math.max(0, refreshedAt.current + REFRESH_MS - Date.now()),
    );
  }
  useEffect(() => () => clearTimeout(timer.current ?? undefined), []);

  const stream = useLoad(
    (signal) => {
      const timeline = new Timeline();
      return followEvents(id, { owner, signal }, (events) => {
        for (const event of events) timeline.add(event);
        setState(timeline.read());
        if (!events.every(isPiece)) refreshSoon();
      });
    },
    [id, owner],
  );

  return {
    job: state?.ended ? { ...job, value: state.ended, error: undefined } : job,
    timeline: { ...stream, value: state },
  };
}
