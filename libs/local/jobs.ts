import { settleAction } from '#agent';
import { withTimeout } from '#base';
import {
  type Abortable,
  ActionAnswer,
  CANCEL_WAIT,
  DEFAULT_WAIT_SECONDS,
  endsWait,
  type Job,
  JobConditions,
  type JobFilter,
  JobRequest,
  type Jobs,
  meetsConditions,
  type Paged,
  pagedList,
  parseRequest,
  Refusal,
  refusals,
  toPage,
  type WaitOptions,
} from '#protocol';
import { validateRequest } from '#runtime';
import { LocalFeed } from './feed.js';
import { keepIdempotencyKeys, type KeyUse } from './idempotency.js';
import { LOCAL, LocalJob, type Sequel } from './job.js';
import { type Engine, runToEnd } from './run.js';
import { unsupported } from './sessions.js';
import { serveSteering } from './steering.js';

const MAX_LIVE_JOBS = 100;
/** Past either of these, the oldest ended jobs are forgotten. Their turns stay in the memory. */
const MAX_ENDED_JOBS = 100;
const MAX_ENDED_BYTES = 64 * 1024 * 1024;
const MAX_WAIT_SECONDS = 7 * 24 * 3600;

/** `Jobs`, and what a route has to know before it opens a stream. */
export interface LocalJobs extends Jobs {
  list(filter?: JobFilter): Paged<Job>;
  diff(id: string): Promise<never>;
  countEvents(id: string): number;
  /** The id after which the feed's next change comes. */
  findFeedEnd(): string;
}

export function serveJobs(engine: Engine): LocalJobs {
  const { services, jobs, sessions, closing } = engine;
  const useKey = keepIdempotencyKeys(jobs);
  const feed = new LocalFeed((id) => jobs.get(id)?.describe(), closing);

  function find(id: string, { signal }: Abortable = {}): LocalJob {
    signal?.throwIfAborted();
    const job = jobs.get(id);
    if (!job) throw refusals.noJob();
    return job;
  }

  function forgetOldJobs(): void {
    const ended = [...jobs.values()].filter((job) => job.hasEnded).toReversed();
    let bytes = 0;
    for (const [index, job] of ended.entries()) {
      if (index >= MAX_ENDED_JOBS || bytes > MAX_ENDED_BYTES) jobs.delete(job.id);
      bytes += job.requestBytes + job.logBytes;
    }
  }

  async function accept(
    request: JobRequest,
    key: KeyUse,
    { signal, ...sequel }: Abortable & Sequel = {},
  ): Promise<Job> {
    refuseUnsupported(request);
    const input = {
      ...(await validateRequest(services.config, {}, request)),
      track_changes: false,
    };
    signal?.throwIfAborted();
    if (closing.aborted) throw new Refusal('unavailable', 'errand is closing.');
    const repeated = key.findEarlier();
    if (repeated) return repeated.describe();

    const hasHistory = Boolean(request.history?.length);
    const { session: name = hasHistory ? undefined : LOCAL, if_busy: ifBusy } = request;
    const known = sessions.get(name ?? '');
    if (known && hasHistory) throw refusals.historyTooLate(name);
    const live = [...jobs.values()].filter((job) => !job.hasEnded);
    const earlier = live.filter((job) => job.session === known);
    if (earlier.length > 0 && ifBusy === 'reject') throw refusals.sessionBusy(name);
    if (live.length >= MAX_LIVE_JOBS) {
      throw new Refusal('quota_exceeded', `${MAX_LIVE_JOBS} requests are in line already.`);
    }
    const session = sessions.use(name);
    if (ifBusy === 'interrupt') for (const other of earlier) other.stop();

    forgetOldJobs();
    const job = new LocalJob(
      session,
      request,
      input,
      services.config.settings().max_log_mb,
      sequel,
      feed.add.bind(feed),
    );
    jobs.set(job.id, job);
    key.remember(job);
    void runToEnd(engine, job, earlier);
    return job.describe();
  }

  return {
    ...serveSteering(engine, { find, useKey, accept }),
    async create(given, { idempotencyKey, signal } = {}) {
      // As over HTTP, a field that is undefined is absent, and the caller keeps no hold on the rest.
      const request = parseRequest(JobRequest, JSON.parse(JSON.stringify(given)));
      return accept(request, useKey(idempotencyKey, request), { signal });
    },
    get: async (id, abortable) => find(id, abortable).describe(),
    list: (filter = {}) =>
      pagedList(async ({ limit, after }) => {
        const { session, ...conditions } = parseRequest(JobConditions, filter);
        const found = [...jobs.values()]
          .filter((job) => session === undefined || job.session === sessions.get(session))
          .map((job) => job.describe())
          .filter((job) => after === undefined || job.id < after)
          .filter((job) => meetsConditions(job, conditions));
        return toPage(found.toReversed(), limit, ({ id }) => id);
      }, filter),
    feed: (options) => feed.read(options),
    findFeedEnd: () => feed.end,
    countEvents: (id) => find(id).events.length,
    wait: async (id, waiting) => wait(find(id, waiting), waiting),

    async *events(id, { after = 0, follow = true, signal } = {}) {
      const job = find(id, { signal });
      const { events } = job;
      if (!job.hasEnded && after > events.length) throw refusals.pastLastEvent(events.length);
      const last = follow ? Infinity : events.length;
      for (let read = after; read < last; read++) {
        await job.until(() => job.hasEnded || events.length > read, signal);
        const event = events[read];
        if (!event) return;
        yield event;
      }
    },

    async answer(id, actionId, given, abortable) {
      const answer = parseRequest(ActionAnswer, given);
      const job = find(id, abortable);
      const wasRequired = job.events.some(
        ({ type, data }) => type === 'action.required' && data.id === actionId,
      );
      if (!wasRequired) throw refusals.noAction();
      const action = job.openActions.find((open) => open.id === actionId);
      if (!action || job.hasEnded || job.signal.aborted) throw refusals.actionSettled();
      const { entries, standing } = settleAction(action, answer, job.openActions, LOCAL);
      Object.assign(job.session.standing, standing);
      for (const entry of entries) job.append(entry);
      return job.describe();
    },

    async cancel(id, { signal } = {}) {
      const job = find(id, { signal });
      job.stop();
      return wait(job, { ...CANCEL_WAIT, signal });
    },
    diff: () => Promise.reject(unsupported('diff', 'keeps no patches')),
  };
}

function refuseUnsupported(request: JobRequest): void {
  const { repo, push, webhook, track_changes, check, limits } = request;
  if (request.start_at) throw unsupported('start_at', 'runs jobs only while it is open');
  if (request.from_session) throw unsupported('from_session', 'has one directory for all sessions');
  if (push) throw unsupported('push', 'pushes nothing');
  if (repo) throw unsupported('repo', 'clones no repository');
  if (webhook !== undefined) throw unsupported('webhook', 'sends no webhooks');
  if (track_changes) throw unsupported('track_changes', 'keeps no patches');
  if (check?.protect.length) throw unsupported('check.protect', 'takes no snapshots');
  if (check?.clean) throw unsupported('check.clean', 'takes no snapshots');
  if (limits.model_wait_seconds)
    throw unsupported('limits.model_wait_seconds', 'waits out no outage');
}

async function wait(job: LocalJob, options: WaitOptions = {}): Promise<Job> {
  const { seconds = DEFAULT_WAIT_SECONDS, until, signal } = options;
  await withTimeout(signal, Math.min(seconds, MAX_WAIT_SECONDS) * 1000, (timed) =>
    job.until(() => endsWait(job.describe(), until), timed),
  ).catch(() => signal?.throwIfAborted());
  return job.describe();
}
