// The feed: one event for each change of status of a key's jobs.
import { z } from 'zod';
import type { Job, JobStatus } from './job.js';

/** The header of `GET /v1/events` that has the id after which its events begin. */
export const FEED_START_HEADER = 'Errand-Feed-Start';

export const FeedId = z.string().regex(/^\d{1,16}-\d{1,16}$/, 'must be an id from this feed');

/**
 * `ready` comes first, unless the reader resumes. `reset` says that changes have been missed. After
 * either, a list of the jobs and the events that follow make a complete picture.
 */
export type FeedEvent =
  | { id: string; type: 'job'; job: Job }
  | { id: string; type: 'ready' | 'reset' };

/** A job that may have moved on, shown with an earlier status and nothing that contradicts it. */
export function withEarlierStatus(job: Job, status: JobStatus): Job {
  if (job.status === status) return job;
  const unended = { output: null, result: null, error: null, changes: null, ended_at: null };
  const open = { actions: [], child_actions: [] };
  return { ...job, ...unended, ...open, status, cancelled_by: null, unread_messages: [] };
}
