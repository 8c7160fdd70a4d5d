import { pause } from '#base';
import {
  type Abortable,
  type ActionAnswer,
  COPY_SECONDS,
  type CreateOptions,
  DEFAULT_WAIT_SECONDS,
  type DiffOptions,
  endsWait,
  type EventsOptions,
  EventsToken,
  type FeedEvent,
  type FeedOptions,
  type Follower,
  followJob,
  Job,
  JobConditions,
  type JobEvent,
  type JobFilter,
  METADATA_PREFIX,
  type NewJob,
  type NewMessage,
  type NewRetry,
  ShownRequest,
  type ShownRequestOptions,
  parseRequest,
  type WaitOptions,
} from '#protocol';
import { decide, type Handlers, type Tool, ToolRunner, withTools } from './handlers.js';
import { type Http, creationHeaders, segment } from './http.js';
import { checkSeconds } from './options.js';

export interface FollowOptions extends Handlers, Abortable {
  /** The next event waits for a promise that this returns. */
  onEvent?: (event: JobEvent) => unknown;
}

export interface RunOptions extends CreateOptions, FollowOptions {
  /** Offered to the model, by name. */
  tools?: Record<string, Tool>;
}

const JOBS = '/v1/jobs';
/** Under the minute after which many proxies cut a silent request. */
const POLL_SECONDS = 50;
const POLL_PAUSE_SECONDS = 0.1;
const ABORT_CANCEL_MS = 5000;

const jobPath = (id: string): string => `${JOBS}/${segment('The job id', id)}`;

export class Jobs {
  private readonly toolRunner = new ToolRunner(this);

  constructor(private readonly http: Http) {}

  /** Makes one job, however often the request has to be sent. The default key is a random one. */
  async create(request: NewJob, options: CreateOptions = {}): Promise<Job> {
    return this.postOnce(JOBS, request, options, request.from_session ? COPY_SECONDS : 0);
  }

  /**
   * Sends the job a message, which its model reads before its next call. If the job has ended, this
   * gives a new one in its session, whose `follows` is `id`.
   */
  async message(id: string, message: NewMessage, options: CreateOptions = {}): Promise<Job> {
    return this.postOnce(`${jobPath(id)}/messages`, message, options, 0);
  }

  /** A new job from an ended job's request. It gets a new session, unless that request named one. */
  async retry(id: string, retry: NewRetry = {}, options: CreateOptions = {}): Promise<Job> {
    // The original's request may have `from_session`.
    return this.postOnce(`${jobPath(id)}/retry`, retry, options, COPY_SECONDS);
  }

  private postOnce(
    path: string,
    json: object,
    options: CreateOptions,
    extraSeconds: number,
  ): Promise<Job> {
    return this.http.json(Job, {
      method: 'POST',
      path,
      json,
      headers: creationHeaders(options),
      extraSeconds,
      signal: options.signal,
    });
  }

  /** What the job was asked, without secrets or the contents of files. */
  async request(id: string, { images, signal }: ShownRequestOptions = {}): Promise<ShownRequest> {
    const query = { images: images ? 'true' : undefined };
    return this.http.json(ShownRequest, { path: `${jobPath(id)}/request`, query, signal });
  }

  /** Removes an ended job. Its session stays, with what it remembers of the job. */
  async delete(id: string, { signal }: Abortable = {}): Promise<void> {
    await this.http.bytes({ method: 'DELETE', path: jobPath(id), once: true, signal });
  }

  /** Creates a job and follows it to its end, whichever that is. An abort cancels the job. */
  async run(request: NewJob, options: RunOptions = {}): Promise<Job> {
    const { id } = await this.create(withTools(request, options.tools), options);
    try {
      return await this.follow(id, options);
    } catch (error) {
      if (options.signal?.aborted) {
        // The caller gets the reason of its own abort, even if the cancel fails.
        await this.cancel(id, { signal: AbortSignal.timeout(ABORT_CANCEL_MS) }).catch(() => {});
      }
      throw error;
    }
  }

  /** Reads a job to its end and answers its actions. After an abort, the job goes on unread. */
  async follow(id: string, options: FollowOptions = {}): Promise<Job> {
    const { onEvent, onApproval, tools, signal } = options;
    const ask: Follower['ask'] = (action, _call, settled) =>
      action.type === 'tool'
        ? this.toolRunner.run(tools, action, settled)
        : decide(onApproval, action, settled);
    const follower = { onEvent, ask: (onApproval ?? tools) && ask, signal };
    return (await followJob(this, id, follower)).job;
  }

  async get(id: string, { signal }: Abortable = {}): Promise<Job> {
    return this.http.json(Job, { path: jobPath(id), signal });
  }

  /** Newest first. */
  async *list(filter: JobFilter = {}): AsyncGenerator<Job, void> {
    const { status, metadata = {}, ...rest } = parseRequest(JobConditions, filter);
    const entries = Object.entries(metadata).map(
      ([name, value]) => [METADATA_PREFIX + name, value] as const,
    );
    const query = {
      ...rest,
      ...Object.fromEntries(entries),
      status: status && [status].flat().join(),
    };
    yield* this.http.list(Job, JOBS, filter, query);
  }

  /** Each job whenever its status changes, until the signal, over as many connections as that takes. */
  feed(options: FeedOptions = {}): AsyncGenerator<FeedEvent, void> {
    return this.http.feed('/v1/events', options);
  }

  /** The job once it has ended or needs an answer, or as it stands when the time is up. */
  async wait(
    id: string,
    { seconds = DEFAULT_WAIT_SECONDS, until, signal }: WaitOptions = {},
  ): Promise<Job> {
    const deadline = performance.now() / 1000 + checkSeconds('seconds', seconds);
    const left = (): number => Math.max(0, deadline - performance.now() / 1000);
    for (;;) {
      const extraSeconds = Math.min(left(), POLL_SECONDS);
      const query = { wait: extraSeconds.toFixed(3), until };
      const job = await this.http.json(Job, { path: jobPath(id), query, extraSeconds, signal });
      if (endsWait(job, until) || left() === 0) return job;
      // A server that is stopping answers at once.
      await pause(POLL_PAUSE_SECONDS, signal);
    }
  }

  /** Each event once and in order, types that this client does not know included. */
  events(id: string, options: EventsOptions = {}): AsyncGenerator<JobEvent, void> {
    return this.http.events(`${jobPath(id)}/events`, options);
  }

  async cancel(id: string, { signal }: Abortable = {}): Promise<Job> {
    return this.http.json(Job, { method: 'POST', path: `${jobPath(id)}/cancel`, signal });
  }

  /** The patch of a job, for `git apply`. It is bytes, because its files may not be UTF-8. */
  async diff(id: string, { since, path, live, signal }: DiffOptions = {}): Promise<Uint8Array> {
    const query = { since, path, live: live ? 'true' : undefined };
    const extraSeconds = live ? POLL_SECONDS : 0;
    return this.http.bytes({ path: `${jobPath(id)}/diff`, query, extraSeconds, signal });
  }

  /** A URL at which a browser can read the job's events with no key. */
  async token(id: string, { signal }: Abortable = {}): Promise<EventsToken> {
    return this.http.json(EventsToken, { method: 'POST', path: `${jobPath(id)}/token`, signal });
  }

  /** Throws `conflict` if the action is settled, even by an earlier try of this very call. */
  async answer(id: string, action: string, json: ActionAnswer, options?: Abortable): Promise<Job> {
    const path = `${jobPath(id)}/actions/${segment('The action id', action)}`;
    return this.http.json(Job, { method: 'POST', path, json, signal: options?.signal });
  }
}
