// The two streams that a tab may hold: the feed, which its readers share, and one job's events.
import { useEffect, useRef } from 'preact/hooks';
import { pause } from '#base';
import type { FeedEvent, JobEvent } from '#protocol';
import { patientClient } from './api.js';
import { clientFor, widestOwner } from './auth.js';
import { streamInTurns } from './turns.js';

/** Events that come within this time are drawn together. */
const BATCH_MS = 30;
const FEED_RETRY_SECONDS = 5;

const feedReaders = new Set<(event: FeedEvent) => void>();

/** Feeds `useFeed` until the signal. The shell runs it for as long as a key is signed in. */
export async function runFeed(stop: AbortSignal): Promise<void> {
  const { jobs } = clientFor(widestOwner(), patientClient);
  let after: string | undefined;
  const read = async (signal: AbortSignal): Promise<void> => {
    for await (const event of jobs.feed({ after, signal })) {
      after = event.id || after;
      for (const reader of feedReaders) reader(event);
    }
  };
  while (!stop.aborted) {
    // The client mends a cut connection. After any other failure, the feed starts afresh.
    await streamInTurns(stop, read).catch(() => {
      after = undefined;
      return pause(FEED_RETRY_SECONDS, undefined);
    });
  }
}

/**
 * Gives each job whose status changes, and for an admin those of every key. After an event that is
 * not a `job`, changes may have been missed, so load again whatever you show.
 */
export function useFeed(onEvent: (event: FeedEvent) => void): void {
  const latest = useRef(onEvent);
  latest.current = onEvent;
  useEffect(() => {
    const reader = (event: FeedEvent): void => latest.current(event);
    feedReaders.add(reader);
    return () => void feedReaders.delete(reader);
  }, []);
}

interface FollowOptions {
  /** The job's key, if it may not be the signed-in one. */
  owner?: string;
  /** The id of the last event that you have. */
  after?: number;
  signal: AbortSignal;
}

/**
 * Gives a job's events once each and in order, in batches, up to the final one or the signal. It
 * lasts through cut connections and a hidden tab. Follow one job at a time.
 */
export async function followEvents(
  id: string,
  { owner, after = 0, signal: stop }: FollowOptions,
  onEvents: (events: JobEvent[]) => void,
): Promise<void> {
  const { jobs } = clientFor(owner, patientClient);
  const batch: JobEvent[] = [];
  const flush = (): void => {
    if (batch.length > 0 && !stop.aborted) onEvents(batch.splice(0));
  };
  let last = after;
  await streamInTurns(stop, async (signal) => {
    for await (const event of jobs.events(id, { after: last, signal })) {
      last = event.id;
      if (batch.push(event) === 1) setTimeout(flush, BATCH_MS);
    }
  }).finally(flush);
}
