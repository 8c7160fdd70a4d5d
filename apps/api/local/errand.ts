// A local folder's `Errand`, in the forms that the routes take from the service's.
import { stringifyJson } from '#base';
import type { Local } from '#local';
import {
  type EventsOptions,
  type FeedOptions,
  hasEnded,
  IdempotencyKey,
  type Job,
  type LocalPage,
  parseField,
  Refusal,
  refusals,
} from '#protocol';
import type { EventFrame, OpenFeed, OpenJob, ServiceErrand } from '#service';

export function serveFolder(local: Local, page: LocalPage): ServiceErrand {
  const { jobs } = local;
  const errand: ServiceErrand = {
    ...local,
    jobs: {
      ...jobs,
      async submit(request, idempotencyKey) {
        parseField('Idempotency-Key', IdempotencyKey.optional(), idempotencyKey);
        const began = new Date().toISOString();
        const job = await jobs.create(request, { idempotencyKey });
        return { reader: openJob(jobs, job), repeated: job.created_at < began };
      },
      open: async (id) => openJob(jobs, await jobs.get(id)),
      startCancel: async (id) => openJob(jobs, await jobs.cancel(id)),
      openFeed: (options) => openFeed(jobs, options),
      downloadDiff: (id) => jobs.diff(id),
      issueToken() {
        return Promise.reject(new Refusal('unsupported', 'A local folder has no events tokens.'));
      },
    },
    me: async (options) => ({ ...(await local.me(options)), local: page }),
    forKey: (name) => local.forKey(name) && errand,
  };
  return errand;
}

function openJob(jobs: Local['jobs'], job: Job): OpenJob {
  const { id, status } = job;
  const lastEventId = jobs.countEvents(id);
  async function* readFrames(options: EventsOptions): AsyncGenerator<EventFrame[]> {
    for await (const event of jobs.events(id, options)) {
      yield [{ id: event.id, type: event.type, json: stringifyJson(event) }];
    }
  }
  return {
    job,
    wait: (options) => jobs.wait(id, options).catch(() => jobs.get(id)),
    frames(options) {
      const { after = 0, follow = true } = options;
      if (after > lastEventId && !hasEnded(status)) throw refusals.pastLastEvent(lastEventId);
      const isAllRead = after >= lastEventId && (hasEnded(status) || !follow);
      return isAllRead ? undefined : readFrames(options);
    },
  };
}

async function openFeed(jobs: Local['jobs'], { after, signal }: FeedOptions): Promise<OpenFeed> {
  const start = after ?? jobs.findFeedEnd();
  async function* readBatches(): OpenFeed['batches'] {
    for await (const event of jobs.feed({ after: start, signal })) yield [event];
  }
  return { start, batches: readBatches() };
}
