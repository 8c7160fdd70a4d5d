import { followUpRequest, retryRequest, showRequest } from '#agent';
import {
  type Abortable,
  type CreateOptions,
  hasEnded,
  IdempotencyKey,
  type Job,
  type JobRequest,
  type Jobs,
  MessageRequest,
  parseField,
  parseRequest,
  refusals,
  RetryRequest,
} from '#protocol';
import {
  addMessage,
  deleteJob,
  identifyRequest,
  loadOriginal,
  loadRequest,
  type Sequel,
} from '#store';
import { toRefusal } from '#workspace';
import { acceptJob, type JobsOptions } from './accept.js';
import type { Scope } from './scope.js';

/** What a caller can do with a job that exists, beyond following and stopping it. */
export function openSteering(
  service: JobsOptions,
  scope: Scope,
): Pick<Jobs, 'message' | 'retry' | 'request' | 'delete'> {
  const { store, disk } = service;

  async function submit(
    original: Job,
    request: JobRequest,
    sequel: Sequel,
    options: CreateOptions = {},
  ): Promise<Job> {
    const key = await scope.toCreate(original);
    const traceparent = scope.findParentSpan(options.traceparent);
    return (await acceptJob(service, key, request, { by: scope.by.name, sequel, traceparent })).job;
  }

  async function findToChange(id: string, { signal }: Abortable = {}): Promise<Job> {
    signal?.throwIfAborted();
    return (await scope.jobToChange(id)).job;
  }

  return {
    async message(id, given, options) {
      const message = parseRequest(MessageRequest, given);
      const idempotency = identifyRequest(readKey(options), id, MessageRequest, message);
      const job = await findToChange(id, options);
      const hasImages = message.images.length > 0;
      const limit = hasImages && (await disk.check(job.key));
      if (limit) throw toRefusal(limit);
      const taken = await addMessage(store, job, message, { by: scope.by.name, idempotency });
      if (taken && hasImages) await disk.addJob(job.key, id);
      if (taken) return taken;
      // The job may have taken its first step since it was read.
      const original = await loadOriginal(store, await findToChange(id));
      return submit(job, followUpRequest(original, message), { follows: id, idempotency }, options);
    },
    async retry(id, given = {}, options) {
      const retry = parseRequest(RetryRequest, given);
      const idempotency = identifyRequest(readKey(options), id, RetryRequest, retry);
      const job = await findToChange(id, options);
      if (!hasEnded(job.status)) throw refusals.jobIsLive();
      const request = retryRequest(await loadOriginal(store, job), retry.with);
      return submit(job, request, { retry_of: id, idempotency }, options);
    },
    async request(id, { images, signal } = {}) {
      signal?.throwIfAborted();
      return showRequest(await loadRequest(store, (await scope.jobToRead(id)).job), images);
    },
    async delete(id, options) {
      const job = await findToChange(id, options);
      await deleteJob(store, job);
      store.logger.info({ job: id, key: job.key, by: scope.by.name }, 'job deleted');
    },
  };
}

function readKey({ idempotencyKey }: { idempotencyKey?: string } = {}): string | undefined {
  return parseField('Idempotency-Key', IdempotencyKey.optional(), idempotencyKey);
}
