import { buffer } from 'node:stream/consumers';
import {
  type Abortable,
  ActionAnswer,
  CANCEL_WAIT,
  type DiffOptions,
  type FeedOptions,
  IdempotencyKey,
  type Job,
  JobConditions,
  type JobFilter,
  JobRequest,
  type Jobs,
  type Paged,
  pagedList,
  parseField,
  parseRequest,
} from '#protocol';
import { answerAction, cancelJob, issueToken } from '#store';
import type { Download } from '#workspace';
import { acceptJob, type JobsOptions } from './accept.js';
import { type OpenFeed, openFeed, readFeed } from './feed.js';
import { downloadDiff } from './diff.js';
import { JobReader, type OpenJob } from './job-reader.js';
import type { Scope } from './scope.js';
import { openSteering } from './steering.js';

/** `Jobs`, with the forms that let a route answer without a second read or a copy in memory. */
export interface ServiceJobs extends Jobs {
  list(filter?: JobFilter): Paged<Job>;
  openFeed(options: FeedOptions): Promise<OpenFeed>;
  /** `repeated`: an earlier request with the same idempotency key made the job. */
  submit(
    request: JobRequest,
    idempotencyKey?: string,
    traceparent?: string,
  ): Promise<{ reader: OpenJob; repeated: boolean }>;
  open(id: string, options?: Abortable): Promise<OpenJob>;
  /** As `cancel`, but leaves the wait for the job's end to the caller. */
  startCancel(id: string, options?: Abortable): Promise<OpenJob>;
  downloadDiff(id: string, options?: DiffOptions): Promise<Download>;
  /** A secret that reads this job's events, and nothing else. */
  issueToken(id: string): Promise<{ token: string; expiresAt: Date }>;
}

export function openJobs(service: JobsOptions, scope: Scope): ServiceJobs {
  const { store } = service;
  async function open(id: string, { signal }: Abortable = {}): Promise<JobReader> {
    signal?.throwIfAborted();
    return new JobReader(store, await scope.jobToRead(id));
  }
  const jobs: ServiceJobs = {
    ...openSteering(service, scope),
    async submit(request, idempotencyKey, traceparent) {
      parseField('Idempotency-Key', IdempotencyKey.optional(), idempotencyKey);
      const key = await scope.toCreate();
      const { repeated, ...snapshot } = await acceptJob(service, key, request, {
        by: scope.by.name,
        idempotencyKey,
        traceparent: scope.findParentSpan(traceparent),
      });
      return { reader: new JobReader(store, snapshot), repeated };
    },
    open,
    async create(request, { idempotencyKey, traceparent, signal } = {}) {
      signal?.throwIfAborted();
      const parsed = parseRequest(JobRequest, request);
      return (await jobs.submit(parsed, idempotencyKey, traceparent)).reader.job;
    },
    get: async (id, options) => (await jobs.open(id, options)).job,
    list: (filter = {}) =>
      pagedList(
        (page) => scope.jobsToRead({ ...parseRequest(JobConditions, filter), ...page }),
        filter,
      ),
    openFeed: async (options) => openFeed(store, scope.toList(), options),
    async *feed(options = {}) {
      options.signal?.throwIfAborted();
      yield* readFeed(await jobs.openFeed(options), options);
    },
    async wait(id, options = {}) {
      const job = await (await jobs.open(id, options)).wait(options);
      options.signal?.throwIfAborted();
      return job;
    },
    async *events(id, options = {}) {
      yield* (await open(id, options)).events(options);
    },
    async answer(id, action, answer, options) {
      const parsed = parseRequest(ActionAnswer, answer);
      options?.signal?.throwIfAborted();
      const snapshot = await scope.jobToAnswer(id, action);
      return answerAction(store, snapshot, action, parsed, scope.by.name);
    },
    async startCancel(id, options) {
      options?.signal?.throwIfAborted();
      const reader = new JobReader(store, await scope.jobToChange(id));
      await cancelJob(store, id, scope.by.name);
      return reader;
    },
    cancel: async (id, options) =>
      (await jobs.startCancel(id, options)).wait({ ...CANCEL_WAIT, ...options }),
    downloadDiff: (id, options) => downloadDiff(service, () => jobs.get(id, options), options),
    diff: async (id, options) => buffer((await jobs.downloadDiff(id, options)).bytes),
    issueToken: async (id) =>
      issueToken(store, scope.by.name, (await scope.jobToChange(id)).job.id),
  };
  return jobs;
}
