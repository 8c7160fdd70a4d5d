import { followUpRequest, keepRequest, type Original, retryRequest, showRequest } from '#agent';
import {
  type Abortable,
  type Job,
  type JobRequest,
  type Jobs,
  MessageRequest,
  parseRequest,
  refusals,
  RetryRequest,
} from '#protocol';
import type { KeyUse, UseKey } from './idempotency.js';
import type { LocalJob, Sequel } from './job.js';
import type { Engine } from './run.js';

interface Intake {
  find: (id: string, options?: Abortable) => LocalJob;
  useKey: UseKey;
  accept: (request: JobRequest, key: KeyUse, options?: Abortable & Sequel) => Promise<Job>;
}

export function serveSteering(
  { jobs, sessions }: Pick<Engine, 'jobs' | 'sessions'>,
  { find, useKey, accept }: Intake,
): Pick<Jobs, 'message' | 'retry' | 'request' | 'delete'> {
  const toOriginal = (job: LocalJob): Original => ({
    // Files would turn tracking on, which a local folder refuses.
    ...keepRequest({ ...job.request, track_changes: false }),
    job: job.describe(),
    hasSession: sessions.get(job.session.name) === job.session,
  });

  function findEnded(id: string, options?: Abortable): LocalJob {
    const job = find(id, options);
    if (!job.hasEnded) throw refusals.jobIsLive();
    return job;
  }

  return {
    async message(id, given, { idempotencyKey, signal } = {}) {
      const message = parseRequest(MessageRequest, given);
      const job = find(id, { signal });
      const key = useKey(idempotencyKey, [id, message]);
      const earlier = key.findEarlier();
      if (earlier) return earlier.describe();
      if (!job.addMessage(message))
        return accept(followUpRequest(toOriginal(job), message), key, { signal, follows: id });
      key.remember(job);
      return job.describe();
    },
    async retry(id, given = {}, { idempotencyKey, signal } = {}) {
      const retry = parseRequest(RetryRequest, given);
      const request = retryRequest(toOriginal(findEnded(id, { signal })), retry.with);
      return accept(request, useKey(idempotencyKey, [id, retry]), { signal, retry_of: id });
    },
    request: async (id, options) =>
      showRequest(keepRequest(find(id, options).request), options?.images),
    delete: async (id, options) => void jobs.delete(findEnded(id, options).id),
  };
}
