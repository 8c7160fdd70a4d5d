import { z } from 'zod';
import {
  type ActionAnswer,
  hasEnded,
  Job,
  type JobEvent,
  type JobRequest,
  type JobStatus,
} from '#protocol';
import { Answerer, type Tool } from './answerer.js';
import { type EventsOptions, readEvents } from './events.js';
import { type FollowOptions, followJob } from './follow.js';
import { type Http, type ListOptions, segment } from './http.js';
import { type Abortable, checkHeader, checkSeconds } from './options.js';
import { pause } from './signals.js';

/** The body of `POST /v1/jobs`. Only `prompt` is required. */
export type NewJob = z.input<typeof JobRequest>;

export interface CreateOptions extends Abortable {
  /** Default: a random one. With your own, a program that restarts gets the same job for 24 hours. */
  idempotencyKey?: string;
}

export interface RunOptions extends CreateOptions, FollowOptions {
  /** Offered to the model, by name. */
  tools?: Record<string, Tool>;
}

export interface DiffOptions extends Abortable {
  /** The session's changes so far, and not only this job's. */
  since?: 'clone';
}

const EventsToken = z.object({ events_url: z.string(), expires_at: z.string() });
export type EventsToken = z.infer<typeof EventsToken>;

export interface WaitOptions extends Abortable {
  /** Default: 3600. */
  seconds?: number;
  /** Go on waiting while the job needs an answer. */
  until?: 'ended';
}

export interface JobFilter extends ListOptions {
  status?: JobStatus;
  session?: string;
}

const JOBS = '/v1/jobs';
/** Under the minute after which many proxies cut a silent request. */
const POLL_SECONDS = 50;
const POLL_PAUSE_SECONDS = 0.1;
const ABORT_CANCEL_MS = 5000;

const jobPath = (id: string): string => `${JOBS}/${segment(id)}`;

export function withTools(request: NewJob, tools: Record<string, Tool> | undefined): NewJob {
  if (!tools) return request;
  const declared = Object.entries(tools).map(([name, { description, parameters }]) => ({
    name,
    description,
    parameters,
  }));
  return { ...request, caller_tools: [...(request.caller_tools ?? []), ...declared] };
}

export class Jobs {
  private readonly answerer = new Answerer(this);

  constructor(private readonly http: Http) {}

  /** Makes one job, however often the request has to be sent. */
  async create(request: NewJob, options: CreateOptions = {}): Promise<Job> {
    const { idempotencyKey = crypto.randomUUID(), signal } = options;
    const headers = { 'Idempotency-Key': checkHeader('The idempotency key', idempotencyKey) };
    return this.http.json(Job, { method: 'POST', path: JOBS, json: request, headers, signal });
  }

  /** Creates a job and follows it to its end, whichever that is. An abort cancels the job. */
  async run(request: NewJob, options: RunOptions = {}): Promise<Job> {
    const { id } = await this.create(withTools(request, options.tools), options);
    try {
      return await this.follow(id, options);
    } catch (error) {
      if (options.signal?.aborted) {
        // The caller is owed its own reason, whatever becomes of this.
        await this.cancel(id, { signal: AbortSignal.timeout(ABORT_CANCEL_MS) }).catch(() => {});
      }
      throw error;
    }
  }

  /** Reads a job from its first event to its end, and answers its actions. An abort only leaves. */
  follow(id: string, options: FollowOptions = {}): Promise<Job> {
    return followJob((signal) => this.events(id, { signal }), this.answerer, options);
  }

  async get(id: string, { signal }: Abortable = {}): Promise<Job> {
    return this.http.json(Job, { path: jobPath(id), signal });
  }

  /** Newest first. */
  list({ status, session, ...options }: JobFilter = {}): AsyncGenerator<Job, void> {
    return this.http.list(Job, JOBS, options, { status, session });
  }

  /** The job once it has ended or needs an answer, or as it stands when the time is up. */
  async wait(id: string, { seconds = 3600, until, signal }: WaitOptions = {}): Promise<Job> {
    const deadline = performance.now() / 1000 + checkSeconds('seconds', seconds);
    const left = (): number => Math.max(0, deadline - performance.now() / 1000);
    for (;;) {
      const extraSeconds = Math.min(left(), POLL_SECONDS);
      const query = { wait: extraSeconds.toFixed(3), until };
      const job = await this.http.json(Job, { path: jobPath(id), query, extraSeconds, signal });
      const needsAnswer = job.status === 'waiting' && job.actions.length > 0;
      if (hasEnded(job.status) || (needsAnswer && !until) || left() === 0) return job;
      // A server that is stopping answers at once.
      await pause(POLL_PAUSE_SECONDS, signal);
    }
  }

  /** Each event once and in order, types that this client does not know included. */
  events(id: string, options: EventsOptions = {}): AsyncGenerator<JobEvent, void> {
    return readEvents(this.http, `${jobPath(id)}/events`, options);
  }

  async cancel(id: string, { signal }: Abortable = {}): Promise<Job> {
    return this.http.json(Job, { method: 'POST', path: `${jobPath(id)}/cancel`, signal });
  }

  /** The patch of an ended job, for `git apply`. It is bytes, because its files may not be UTF-8. */
  async diff(id: string, { since, signal }: DiffOptions = {}): Promise<Uint8Array> {
    return this.http.bytes({ path: `${jobPath(id)}/diff`, query: { since }, signal });
  }

  /** A URL at which a browser can read the job's events with no key. */
  async token(id: string, { signal }: Abortable = {}): Promise<EventsToken> {
    return this.http.json(EventsToken, { method: 'POST', path: `${jobPath(id)}/token`, signal });
  }

  /** Throws `conflict` if the action is settled, even by an earlier try of this very call. */
  async answer(
    id: string,
    action: string,
    answer: ActionAnswer,
    { signal }: Abortable = {},
  ): Promise<Job> {
    const path = `${jobPath(id)}/actions/${segment(action)}`;
    return this.http.json(Job, { method: 'POST', path, json: answer, signal });
  }
}
