import { z } from 'zod';
import type { ActionAnswer } from './actions.js';
import type { JobEvent } from './events.js';
import type { FeedEvent } from './feed.js';
import type { JobConditions } from './job-filter.js';
import type { JobRequest } from './job-request.js';
import type { Job } from './job.js';
import type { Keys, Me } from './keys.js';
import type { SessionMemory, SessionMessage } from './memory.js';
import type { Schedules } from './schedules.js';
import type { Session, SessionRequest, WorkspaceFile } from './sessions.js';
import type { AgentDetails, ShownConfig } from './setup.js';
import type { ServiceStatus } from './status.js';
import type { NewMessage, NewRetry, ShownRequest } from './steering.js';
import type { DailyUsage } from './usage.js';

/**
 * All that one caller can do. The checks of key, agent, quota and disk are inside.
 *
 * A refusal is an `ErrandError`. An implementation that lacks a feature refuses it with the code
 * `unsupported`, and names it. An aborted signal makes a method throw the signal's reason.
 */
export interface Errand {
  readonly jobs: Jobs;
  readonly sessions: Sessions;
  readonly files: Files;
  readonly keys: Keys;
  readonly schedules: Schedules;
  /** By name. */
  agents(options?: ListOptions): AsyncIterable<AgentInfo>;
  /** Its settings, tools and MCP servers, without its instructions or variables. */
  agent(name: string, options?: Abortable): Promise<AgentDetails>;
  /** By name. */
  models(options?: ListOptions): AsyncIterable<ModelInfo>;
  /** Tokens and cost by day and model, newest first. */
  usage(options?: UsageOptions): AsyncIterable<DailyUsage>;
  /** The key's rights, its limits and what is left of them. */
  me(options?: Abortable): Promise<Me>;
  /** For admins: the workers, the providers, Redis and the disk. */
  status(options?: Abortable): Promise<ServiceStatus>;
  /** For admins: the settings, providers and models in force, without secrets. */
  config(options?: Abortable): Promise<ShownConfig>;
  /**
   * The same caller, at work on the things of the key with this name. An admin may read them, and a
   * manager may change them. `*` is every key: in lists and usage, and wherever a job's id is given.
   */
  forKey(name: string): Errand;
}

export interface Jobs {
  /** Accepts a job, and makes its session if there is none of that name. */
  create(request: NewJob, options?: CreateOptions): Promise<Job>;
  get(id: string, options?: Abortable): Promise<Job>;
  /** Newest first. */
  list(filter?: JobFilter): AsyncIterable<Job>;
  /** Each job whenever its status changes, until the signal. */
  feed(options?: FeedOptions): AsyncIterable<FeedEvent>;
  /** The job once it has ended or needs an answer, or as it stands when the time is up. */
  wait(id: string, options?: WaitOptions): Promise<Job>;
  /** Each event once and in order, up to the final one. Types that are new to the reader come too. */
  events(id: string, options?: EventsOptions): AsyncIterable<JobEvent>;
  /** Refuses with `conflict` if the action is settled already. */
  answer(id: string, action: string, answer: ActionAnswer, options?: Abortable): Promise<Job>;
  /**
   * Sends the job a message, which its model reads before its next call. If the job has ended, this
   * gives a new one in its session, whose `follows` is `id`. A cancelled job is a `conflict`.
   */
  message(id: string, message: NewMessage, options?: CreateOptions): Promise<Job>;
  /** A new job from an ended job's request. It gets a new session, unless that request named one. */
  retry(id: string, retry?: NewRetry, options?: CreateOptions): Promise<Job>;
  /** What the job was asked, without secrets or the contents of files. */
  request(id: string, options?: ShownRequestOptions): Promise<ShownRequest>;
  /** Removes an ended job. Its session stays, with what it remembers of the job. */
  delete(id: string, options?: Abortable): Promise<void>;
  /** Waits a moment for the job to end, so the result usually shows it as cancelled. */
  cancel(id: string, options?: Abortable): Promise<Job>;
  /** The patch of a job, for `git apply`. It is bytes, because its files may not be UTF-8. */
  diff(id: string, options?: DiffOptions): Promise<Uint8Array>;
}

export interface Sessions {
  create(request?: SessionRequest, options?: Abortable): Promise<Session>;
  get(name: string, options?: Abortable): Promise<Session>;
  /** Newest first. */
  list(filter?: SessionFilter): AsyncIterable<Session>;
  /** Cancels the session's jobs and erases all that it stored. */
  delete(name: string, options?: Abortable): Promise<Session>;
  /** Erases its history and memory, and keeps its files and jobs. With a live job it is a `conflict`. */
  clear(name: string, options?: Abortable): Promise<Session>;
  /** The whole history, newest first. */
  messages(name: string, options?: ListOptions): AsyncIterable<SessionMessage>;
  memory(name: string, options?: Abortable): Promise<SessionMemory>;
  /** Has a new summary made in the background. */
  distill(name: string, options?: Abortable): Promise<void>;
}

/** The files in sessions' workspaces. */
export interface Files {
  /** By path. */
  list(session: string, options?: FileFilter): AsyncIterable<WorkspaceFile>;
  /** A zip of the files that `list` gives. */
  archive(session: string, options?: ArchiveOptions): AsyncIterable<Uint8Array>;
  read(session: string, path: string, options?: Abortable): Promise<Uint8Array>;
  /** For a file too large to hold in memory. */
  stream(session: string, path: string, options?: Abortable): AsyncIterable<Uint8Array>;
  /** Makes the session if there is none of that name. */
  write(session: string, path: string, content: Bytes, options?: Abortable): Promise<WorkspaceFile>;
  delete(session: string, path: string, options?: Abortable): Promise<void>;
}

/** The body of `POST /v1/jobs`. Only `prompt` is required. */
export type NewJob = z.input<typeof JobRequest>;

export type Bytes = string | Uint8Array | Blob | AsyncIterable<Uint8Array>;

export interface Abortable {
  signal?: AbortSignal;
}

export interface ListOptions extends Abortable {
  /** At most this many items. Default: all. */
  limit?: number;
  /** Start after the item with this id, which is a file's path, or an agent's or model's name. */
  after?: string;
}

export interface JobFilter extends ListOptions, JobConditions {}

export interface SessionFilter extends ListOptions {
  /** Only the sessions that have a title. */
  titled?: boolean;
}

export interface FeedOptions extends Abortable {
  /** The id of the last event that you have. By default the feed begins now. */
  after?: string;
}

export interface ArchiveOptions extends Abortable {
  /** Only the files whose path starts with this text, such as `out/`. */
  prefix?: string;
}

export interface FileFilter extends ListOptions, ArchiveOptions {
  /** Lists a folder in place of the files in it. A folder's path ends with a slash. */
  shallow?: boolean;
}

export interface CreateOptions extends Abortable {
  /** The same key and request give the same job for 24 hours. A service keeps it over restarts. */
  idempotencyKey?: string;
  /** Puts a new job in your trace, by W3C Trace Context. A malformed one is ignored. */
  traceparent?: string;
}

export const DEFAULT_WAIT_SECONDS = 3600;

/** A cancel usually takes milliseconds, so after this wait its answer can show the job as ended. */
export const CANCEL_WAIT: WaitOptions = { seconds: 1.5, until: 'ended' };

export interface WaitOptions extends Abortable {
  /** Default: 3600. */
  seconds?: number;
  /** Go on waiting while the job needs an answer. */
  until?: 'ended';
}

export interface EventsOptions extends Abortable {
  /** The id of the last event that you have. */
  after?: number;
  /** With `false`, only the events that the job has so far. */
  follow?: boolean;
}

export interface ShownRequestOptions extends Abortable {
  /** Each image comes with its data URL. */
  images?: boolean;
}

export interface DiffOptions extends Abortable {
  /** The session's changes so far, and not only this job's. */
  since?: 'clone';
  /** Only the changes to this file, or in this folder. */
  path?: string;
  /** If the job has not ended, its changes so far. */
  live?: boolean;
}

/** UTC days such as `2026-01-31`. Default: the last 30. */
export interface UsageOptions extends Abortable {
  from?: string;
  to?: string;
}

export const AgentInfo = z
  .object({ name: z.string(), description: z.string().nullable(), model: z.string().nullable() })
  .meta({ id: 'Agent' });
export type AgentInfo = z.infer<typeof AgentInfo>;

export const ModelInfo = z
  .object({ name: z.string(), provider: z.string().default('default') })
  .meta({ id: 'Model' });
export type ModelInfo = z.infer<typeof ModelInfo>;
