import { EventEmitter, once } from 'node:events';
import {
  applyEntry,
  describeJob,
  endedJob,
  expiryEntry,
  fold,
  haltFromSignal,
  isInterrupted,
  listUndelivered,
  type Log,
  messageEntry,
  type NewEntry,
  describeProgress,
  spentBy,
  stampEntry,
  Stop,
} from '#agent';
import { newId } from '#base';
import { MB } from '#base/disk';
import {
  type Action,
  addUsage,
  failure,
  type Job,
  JobEvent,
  type JobInput,
  type JobRequest,
  type JobStatus,
  logLimitFailure,
  MESSAGE_LIMITS,
  type MessageRequest,
  type Outcome,
  refusals,
  type StandingAnswers,
  type Usage,
} from '#protocol';
import type { Journal, TurnFile } from './journal.js';

/** The name of the folder's own conversation, and the `key` of every job. */
export const LOCAL = 'local';

/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

const QUEUE_TIMEOUT = failure(
  'queue_timeout',
  'The jobs before this one did not end in time (limits.queue_seconds).',
  true,
);

/** Every session works in the user's directory, and has a memory of its own. */
export interface LocalSession {
  id: string;
  name: string;
  createdAt: string;
  usedAt: string;
  clearedAt?: string;
  /** Settles when its last clearing is over. A job waits for that. */
  erased?: Promise<unknown>;
  title?: string;
  standing: StandingAnswers;
  usage: Usage;
  /** The agent that its latest job named. */
  agent?: string;
  folders: { root: string; workspace: string; memory: string; staging: string };
  /** Only a memory that outlasts the process has one. */
  journal?: Journal;
}

/** The ended job that a job comes from. */
export interface Sequel {
  follows?: string;
  retry_of?: string;
}

function areWithinLimits(messages: Pick<MessageRequest, 'text' | 'images'>[]): boolean {
  const weigh = (texts: string[]): number =>
    texts.reduce((sum, text) => sum + Buffer.byteLength(text), 0) / MB;
  return (
    messages.length <= MESSAGE_LIMITS.count &&
    weigh(messages.map(({ text }) => text)) <= MESSAGE_LIMITS.textMb &&
    weigh(messages.flatMap(({ images }) => images)) <= MESSAGE_LIMITS.imagesMb
  );
}

/** A job of this process: its log, and all that callers read from it. */
export class LocalJob implements Log {
  readonly id = newId('job');
  readonly state = fold([]);
  readonly events: JobEvent[] = [];
  readonly requestBytes: number;
  /** The agent that the session's job before this one named, if this one names none. */
  readonly previousAgent: string | undefined;
  logBytes = 0;
  file: TurnFile | undefined;
  onMessage: Log['onMessage'];
  /** Once this is set, the job takes no more messages. */
  outcome: Outcome | undefined;
  private status: JobStatus = 'queued';
  private readonly createdAt = new Date().toISOString();
  private startedAt: string | null = null;
  private final: Job | undefined;
  private readonly actions = new Map<string, Action>();
  private readonly stopping = new AbortController();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private alarm: NodeJS.Timeout | undefined;

  constructor(
    readonly session: LocalSession,
    readonly request: JobRequest,
    readonly input: JobInput,
    private readonly maxLogMb: number,
    private readonly sequel: Sequel,
    private readonly onStatus: (job: string, status: JobStatus) => void,
  ) {
    const isChanged = request.agent === undefined && session.agent !== input.agent;
    this.previousAgent = isChanged ? session.agent : undefined;
    session.agent = request.agent;
    this.requestBytes = Buffer.byteLength(JSON.stringify(request));
    this.append({ type: 'job.queued', data: {} });
    onStatus(this.id, this.status);
  }

  get signal(): AbortSignal {
    return this.stopping.signal;
  }

  get hasEnded(): boolean {
    return this.final !== undefined;
  }

  get openActions(): Action[] {
    return [...this.actions.values()];
  }

  describe(): Job {
    const facts = {
      ...this.sequel,
      id: this.id,
      status: this.status,
      key: LOCAL,
      session: this.session.name,
      parent: null,
      cancelled_by: null,
      schedule: null,
      priority: this.input.priority,
      actions: this.openActions,
      child_actions: [],
      created_at: this.createdAt,
      started_at: this.startedAt,
    };
    return this.final ?? describeJob(facts, this.input, describeProgress(this.state));
  }

  /** The file has each entry before any reader does, so a kill loses nothing that was shown. */
  append(entry: NewEntry): void {
    const stamped = stampEntry(entry);
    this.file?.write(stamped);
    applyEntry(this.state, stamped);
    const spent = spentBy(entry);
    if (spent) this.session.usage = addUsage(this.session.usage, spent.usage);
    if (entry.type === 'action.required') this.actions.set(entry.data.id, entry.data);
    if (entry.type === 'action.resolved') this.actions.delete(entry.data.id);
    if (entry.type === 'job.waiting') this.setStatus('waiting');
    if (entry.type === 'job.resumed') this.setStatus('running');
    this.events.push(JobEvent.parse({ ...stamped, id: this.events.length + 1, job: this.id }));
    this.logBytes += Buffer.byteLength(JSON.stringify(stamped));
    if (this.logBytes > this.maxLogMb * 1024 * 1024) this.stop(logLimitFailure(this.maxLogMb));
    this.setAlarm();
    if (stamped.type === 'message.added') this.onMessage?.(stamped);
    this.changes.emit('change');
  }

  /** Gives false if the job's outcome is decided, so that the message needs a job of its own. */
  addMessage(message: MessageRequest): boolean {
    const stopped = this.signal.aborted ? haltFromSignal(this.signal) : undefined;
    if ((this.outcome ?? stopped)?.status === 'cancelled') throw refusals.jobCancelled();
    if (this.outcome) return false;
    const earlier = this.state.steering.added.map((entry) => ({ ...entry.data, ...entry.private }));
    if (!areWithinLimits([...earlier, message])) throw refusals.tooManyMessages();
    this.append(messageEntry(message, LOCAL));
    this.refuseIfInterrupted();
    return true;
  }

  /** An interrupted job waits for no answer. */
  refuseIfInterrupted(): void {
    if (!isInterrupted(this.state)) return;
    for (const { id } of this.openActions) {
      const data = { id, outcome: 'rejected', by: LOCAL } as const;
      this.append({ type: 'action.resolved', data, private: { always: false } });
    }
  }

  /** Fixes the outcome. Gives false if the job cannot complete, because a message has come. */
  decide(outcome: Outcome): boolean {
    if (outcome.status === 'completed' && listUndelivered(this.state).length > 0) return false;
    this.outcome = outcome;
    return true;
  }

  async sync(): Promise<void> {
    await this.file?.sync();
  }

  /** Waits until `isMet`, which is asked again after each event. */
  async until(isMet: () => boolean, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    while (!isMet()) {
      await once(this.changes, 'change', { signal }).catch(() => signal?.throwIfAborted());
    }
  }

  ended(): Promise<void> {
    return this.until(() => this.hasEnded);
  }

  start(): void {
    this.setStatus('running');
    this.startedAt = new Date().toISOString();
  }

  /** Stops the job with this outcome, unless it has been stopped before. */
  stop(outcome: Outcome = { status: 'cancelled' }): void {
    this.stopping.abort(new Stop(outcome));
  }

  end(outcome: Outcome): void {
    this.final = endedJob(
      { ...this.describe(), cancelled_by: LOCAL },
      this.state,
      outcome,
      undefined,
    );
    this.append({ type: `job.${outcome.status}`, data: this.final });
    this.setStatus(outcome.status);
  }

  private setStatus(status: JobStatus): void {
    if (status !== this.status) this.onStatus(this.id, status);
    this.status = status;
  }

  /** Sets the alarm for the next deadline: that of the queue, or of an open action. */
  private setAlarm(): void {
    clearTimeout(this.alarm);
    if (this.hasEnded || this.signal.aborted) return;
    // All actions have the same time to live, so the oldest expires first.
    const [oldest] = this.actions.values();
    if (!oldest && this.status !== 'queued') return;
    const deadline = oldest
      ? Date.parse(oldest.expires_at)
      : Date.parse(this.createdAt) + this.input.limits.queue_seconds * 1000;
    const ring = (): void => {
      if (Date.now() < deadline || this.signal.aborted) this.setAlarm();
      else if (oldest) this.append(expiryEntry(oldest.id));
      else if (this.status === 'queued') this.stop(QUEUE_TIMEOUT);
    };
    this.alarm = setTimeout(ring, Math.min(deadline - Date.now(), MAX_TIMER_MS));
  }
}
