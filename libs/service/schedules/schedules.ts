import { z } from 'zod';
import type { ApiKey } from '#config';
import {
  hasCode,
  IdempotencyKey,
  JobRequest,
  type ListOptions,
  type Paged,
  pagedList,
  parseField,
  parseRequest,
  Refusal,
  type Schedule,
  ScheduleChanges,
  ScheduleRequest,
  type Schedules,
} from '#protocol';
import { validateRequest } from '#runtime';
import {
  deleteSchedule,
  describeSchedule,
  findSchedule,
  findSession,
  identifyRequest,
  listSchedules,
  saveSchedule,
  type StoredSchedule,
} from '#store';
import { acceptJob, type JobsOptions } from '../accept.js';
import type { Scope } from '../scope.js';
import { parseTimetable } from './cron.js';
import { changeJob, packJob, unpackJob } from './template.js';

/** Redis holds a schedule's job for as long as the schedule lasts. */
const MAX_JOB_KB = 256;
const MAX_ATTEMPTS = 10;
const WithJob = z.object({ job: JobRequest });

export interface ServiceSchedules extends Schedules {
  list(options?: ListOptions): Paged<Schedule>;
}

export function openSchedules(options: JobsOptions, scope: Scope): ServiceSchedules {
  const { store, config } = options;

  async function requireSchedule(key: string, name: string): Promise<StoredSchedule> {
    const found = await findSchedule(store, key, name);
    if (!found) throw noSchedule();
    return found;
  }

  /** Finds now what would refuse every tick. */
  async function validateJob(key: ApiKey, job: JobRequest): Promise<void> {
    const { start_at, session, history, from_session: source } = job;
    if (Buffer.byteLength(JSON.stringify(job)) > MAX_JOB_KB * 1024) {
      const advice = 'Put large files in a session, and name that in from_session';
      throw new Refusal('too_large', `job: must be at most ${MAX_JOB_KB} KB. ${advice}`, 'job');
    }
    if (start_at) throw invalidInJob('start_at', 'cannot be set, because cron says when');
    if (session && (source || history?.length)) {
      const why = 'cannot be named with from_session or history, which need a new one at each tick';
      throw invalidInJob('session', why);
    }
    await validateRequest(config, key, job).catch((error: unknown) => {
      if (!hasCode(error, 'invalid_request', 'forbidden') || !error.param) throw error;
      const code = error.code === 'forbidden' ? 'forbidden' : 'invalid_request';
      throw new Refusal(code, `job.${error.message}`, `job.${error.param}`);
    });
    if (source === undefined) return;
    await findSession(store, key.name, source).catch((error: unknown) => {
      const isMissing = hasCode(error, 'not_found');
      throw isMissing ? invalidInJob('from_session', `there is no session ${source}`) : error;
    });
  }

  /** Gives undefined if another change came first. */
  async function tryUpdate(name: string, changes: ScheduleChanges): Promise<Schedule | undefined> {
    const stored = await requireSchedule(scope.toChange(), name);
    const { settings: old, key, revision, now } = stored;
    const wasPaused = stored.next_at === undefined;
    const { cron = old.cron, timezone = old.timezone, if_running = old.if_running } = changes;
    const { paused = wasPaused } = changes;
    const settings = { ...old, cron, timezone, if_running };
    const { ticksPerHour, next } = parseTimetable(settings);
    const first = next(now);
    const hasNewTimes = cron !== old.cron || timezone !== old.timezone;
    // The schedules of a key that is gone can only be paused.
    const owner = paused && !hasNewTimes && !changes.job ? undefined : await scope.toCreate();
    if (owner && changes.job) {
      const fields = changeJob(unpackJob(config, stored, old), old.job, changes.job);
      const { job } = parseRequest(WithJob, { job: fields });
      await validateJob(owner, job);
      Object.assign(settings, await packJob(options, stored, job));
    }
    return saveSchedule(store, {
      key,
      name,
      settings,
      replaces: revision,
      ticks_per_hour: ticksPerHour,
      next_at: paused ? 'paused' : wasPaused || hasNewTimes ? first : 'same',
      limits: owner,
    });
  }

  return {
    async create(given, { idempotencyKey, signal } = {}) {
      signal?.throwIfAborted();
      parseField('Idempotency-Key', IdempotencyKey.optional(), idempotencyKey);
      const owner = await scope.toCreate();
      const request = parseRequest(ScheduleRequest, given);
      const { name, job, paused, ...timing } = request;
      const { ticksPerHour, next } = parseTimetable(timing);
      await validateJob(owner, job);
      const template = await packJob(options, { key: owner.name, name }, job);
      const first = next(Date.now());
      const schedule = await saveSchedule(store, {
        key: owner.name,
        name,
        settings: { ...timing, ...template },
        ticks_per_hour: ticksPerHour,
        next_at: paused ? 'paused' : first,
        limits: owner,
        idempotency: identifyRequest(idempotencyKey, name, ScheduleRequest, request),
      });
      if (!schedule) throw new Error('A new schedule replaces none, so it cannot be outdated.');
      return schedule;
    },
    async get(name, { signal } = {}) {
      signal?.throwIfAborted();
      return describeSchedule(await requireSchedule(scope.toRead(), name));
    },
    list: (paging) => pagedList((page) => listSchedules(store, scope.toList(), page), paging),
    async update(name, given, { signal } = {}) {
      const changes = parseRequest(ScheduleChanges, given);
      for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        signal?.throwIfAborted();
        const schedule = await tryUpdate(name, changes);
        if (schedule) return schedule;
      }
      throw new Refusal('conflict', 'Other requests keep changing this schedule. Try again.');
    },
    async run(name, { idempotencyKey, traceparent, signal } = {}) {
      signal?.throwIfAborted();
      parseField('Idempotency-Key', IdempotencyKey.optional(), idempotencyKey);
      const owner = await scope.toCreate();
      const stored = await requireSchedule(owner.name, name);
      const { job } = parseRequest(WithJob, { job: unpackJob(config, stored, stored.settings) });
      const origin = {
        by: scope.by.name,
        idempotencyKey,
        traceparent: scope.findParentSpan(traceparent),
      };
      return (await acceptJob(options, owner, job, origin)).job;
    },
    async delete(name, { signal } = {}) {
      signal?.throwIfAborted();
      if (!(await deleteSchedule(store, scope.toChange(), name))) throw noSchedule();
    },
  };
}

function noSchedule(): Refusal {
  return new Refusal('not_found', 'There is no such schedule.');
}

function invalidInJob(field: string, why: string): Refusal {
  return new Refusal('invalid_request', `job.${field}: ${why}`, `job.${field}`);
}
