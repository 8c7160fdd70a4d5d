import { z } from 'zod';
import type { Abortable, CreateOptions, ListOptions } from './errand.js';
import { JobRequest } from './job-request.js';
import type { Job } from './job.js';
import { JsonObject, KeyName, Timestamp } from './names.js';

/** A key's standing orders: each makes a job at every tick of a cron expression. */
export interface Schedules {
  /** Refuses with `conflict` if the name is taken. */
  create(request: NewSchedule, options?: CreateOptions): Promise<Schedule>;
  get(name: string, options?: Abortable): Promise<Schedule>;
  /** By name. */
  list(options?: ListOptions): AsyncIterable<Schedule>;
  /** Changes only the fields that are given, and of `job` too. */
  update(name: string, changes: ScheduleChanges, options?: Abortable): Promise<Schedule>;
  /** Makes its job now, with its secrets, also while it is paused. This is no tick. */
  run(name: string, options?: CreateOptions): Promise<Job>;
  /** The jobs that it has made go on. */
  delete(name: string, options?: Abortable): Promise<void>;
}

export const ScheduleName = KeyName;

const Cron = z.string().max(1000).describe('Five fields, or six with the seconds first');
const Timezone = z.string().max(100).describe('An IANA name, such as Europe/Paris');
const IfRunning = z
  .enum(['skip', 'queue'])
  .describe('If an earlier job has not ended: make none, or one that waits for it');

export const ScheduleRequest = z
  .strictObject({
    name: ScheduleName,
    cron: Cron,
    timezone: Timezone.default('UTC'),
    job: JobRequest,
    if_running: IfRunning.default('skip'),
    paused: z.boolean().default(false),
  })
  .meta({
    id: 'ScheduleRequest',
    example: { name: 'nightly', cron: '0 3 * * *', job: { prompt: 'Sum up the logs.' } },
  });
export type ScheduleRequest = z.infer<typeof ScheduleRequest>;

/** The body of `POST /v1/schedules`. */
export type NewSchedule = z.input<typeof ScheduleRequest>;

export const ScheduleChanges = z
  .strictObject({
    cron: Cron.optional(),
    timezone: Timezone.optional(),
    job: JsonObject.optional().describe("Fields that replace the job's. Null removes one"),
    if_running: IfRunning.optional(),
    paused: z.boolean().optional(),
  })
  .meta({ id: 'ScheduleChanges', example: { paused: true } });
export type ScheduleChanges = z.infer<typeof ScheduleChanges>;

export const Tick = z.object({
  at: Timestamp.describe('When it was due'),
  outcome: z
    .enum(['accepted', 'skipped', 'refused', 'delayed'])
    .describe('A delayed tick is tried again, and a refused one is not'),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
});
export type Tick = z.infer<typeof Tick>;

export const Schedule = z
  .object({
    name: z.string(),
    key: z.string(),
    cron: z.string(),
    timezone: z.string(),
    job: JsonObject.describe('The request of each job, without its secrets'),
    secrets: z.array(z.string()).describe('What `job` leaves out, such as env.TOKEN'),
    if_running: IfRunning,
    paused: z.boolean(),
    next_at: Timestamp.nullable().describe('Null while it is paused'),
    last_job: z.string().nullable().describe('The id of the last job that it made'),
    last_tick: Tick.nullable(),
    created_at: Timestamp,
    updated_at: Timestamp,
  })
  .meta({ id: 'Schedule' });
export type Schedule = z.infer<typeof Schedule>;
