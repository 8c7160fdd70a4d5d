import { z } from 'zod';
import { JobId, JobStatus, SessionName } from '#protocol';
import { numeric, pageLimit, ReadQuery } from '../http/parameters.js';

export const WaitQuery = z.strictObject({
  wait: numeric(z.number().min(0).max(300))
    .optional()
    .describe('Seconds to wait until the job has ended or needs you'),
  until: z.literal('ended').optional().describe('Go on waiting while the job needs you'),
});
export type WaitQuery = z.infer<typeof WaitQuery>;

export const JobQuery = ReadQuery.extend(WaitQuery.shape);
export type JobQuery = z.infer<typeof JobQuery>;

export const JobsQuery = ReadQuery.extend({
  limit: pageLimit(20, 1000),
  after: JobId.optional().describe('The last_id of the page before'),
  status: JobStatus.optional(),
  session: SessionName.optional(),
});
export type JobsQuery = z.infer<typeof JobsQuery>;

export const EventId = numeric(z.int().min(0)).optional();

export const EventsQuery = ReadQuery.extend({
  after: EventId.describe('An event id. Last-Event-ID wins over it'),
  follow: z.enum(['true', 'false']).optional().describe('With false, only the events so far'),
  token: z.string().optional().describe('In place of a key; from POST /v1/jobs/{id}/token'),
});
export type EventsQuery = z.infer<typeof EventsQuery>;

export const DiffQuery = ReadQuery.extend({
  since: z.literal('clone').optional().describe("The session's changes up to the end of this job"),
});
export type DiffQuery = z.infer<typeof DiffQuery>;
