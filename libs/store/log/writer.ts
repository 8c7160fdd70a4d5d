import {
  applyEntry,
  fold,
  type Log,
  LogEntry,
  type NewEntry,
  describeProgress,
  type RunState,
  spentBy,
  stampEntry,
  Stop,
} from '#agent';
import { stringifyJson, parseJsonOrThrow } from '#base';
import { logLimitFailure, Outcome } from '#protocol';
import { listLabels } from '../jobs/labels.js';
import { fetchMessage } from '../jobs/messages.js';
import { internalFailure } from '../jobs/stored.js';
import type { ScriptArgs, ScriptReply } from '../scripts.js';
import type { Store } from '../store.js';
import { type Spending, spending } from '../usage.js';
import { waitForRoom } from './hold.js';
import { stashImages, weighLargeImages } from './images.js';
import type { Replayed } from './replay.js';

/** A piece of streamed text waits this long for more. The first piece of a reply goes at once. */
const GATHER_MS = 20;
const MAX_GATHERED_CHARS = 16 * 1024;

export interface Claim {
  job: string;
  /** Fresh for each claim. Redis refuses the appends of any other. */
  owner: string;
  /** Aborted when the job is cancelled, is no longer ours, or has filled its log. */
  stop: AbortController;
  /** Called before anything is recorded or acted on, to notice a freeze that has just ended. */
  checkLease?: () => void;
  onEntry?: (entry: LogEntry, state: RunState) => void;
}

const PIECES = [
  'text.delta',
  'reasoning.delta',
  'tool.output',
  'setup.output',
  'check.output',
] as const;
type Piece = Extract<NewEntry, { type: (typeof PIECES)[number] }>;

function isPiece(entry: NewEntry): entry is Piece {
  return PIECES.some((type) => type === entry.type);
}

/** A job's log in Redis, written under one claim. Batches are sent without waiting for each other. */
export class LogWriter implements Log {
  state: RunState = fold([]);
  /** The claim is over, or a batch failed. Nothing more is stored. */
  lost = false;
  /** The job has been parked or ended, so Redis's refusal of a late check is no loss. */
  isLeft = false;
  /** The size of what has been sent to the log, with its images. */
  bytes = 0;
  /** The longest that one batch waits for room in Redis. */
  maxHoldMs = Infinity;
  onMessage: Log['onMessage'];
  /** Sees each entry that is to be stored, while `state` is still without it. */
  beforeEntry?: (entry: LogEntry) => void;
  /** The event ids of the job's messages, as Redis last gave them. */
  private messageIds: number[] = [];
  private lastNudge: Promise<void> | undefined;
  private pending: LogEntry[] = [];
  private outcome: Outcome | undefined;
  private batches = 0;
  private lastBatch: Promise<void> = Promise.resolve();
  private lastType: LogEntry['type'] | undefined;
  private gathering: NodeJS.Timeout | undefined;
  private sendIsDue = false;

  constructor(
    private readonly store: Store,
    private readonly claim: Claim,
  ) {}

  load({ state, bytes }: Replayed): void {
    this.state = state;
    this.bytes = bytes;
  }

  append(newEntry: NewEntry): void {
    this.claim.checkLease?.();
    const continues = isPiece(newEntry) && newEntry.type === this.lastType;
    const last = this.pending.at(-1);
    if (continues && last && isPiece(last) && last.data.text.length < MAX_GATHERED_CHARS) {
      last.data.text += newEntry.data.text;
      return;
    }
    const entry = stampEntry(newEntry);
    if (!this.lost) this.beforeEntry?.(entry);
    applyEntry(this.state, entry);
    if (this.lost) return;
    this.claim.onEntry?.(entry, this.state);
    this.lastType = entry.type;
    this.pending.push(entry);
    // Even a command's first output waits, so that a quick command needs only one batch.
    if (!last && (continues || entry.type === 'tool.output'))
      this.gathering = setTimeout(() => this.sendPending(), GATHER_MS);
    else if (!this.sendIsDue) {
      this.sendIsDue = true;
      process.nextTick(() => this.sendPending());
    }
  }

  async sync(): Promise<void> {
    await this.sendDurably(undefined, this.claim.stop.signal);
    this.claim.checkLease?.();
  }

  /** Asks Redis what has changed: a cancel, a new owner or a message. */
  nudge(): void {
    this.lastNudge = this.sync();
  }

  async catchUp(): Promise<void> {
    await this.lastNudge;
    await this.takeMessages().catch((error: unknown) => this.lose(error));
  }

  /** Like `sync`, but asks Redis nothing if there is nothing to store. */
  async flush(): Promise<void> {
    this.sendPending();
    await this.lastBatch;
  }

  /**
   * Fixes the job's outcome, unless it is fixed already. Gives undefined if the job is no longer
   * ours, or if it cannot complete because a message has come.
   */
  async decide(proposed: Outcome): Promise<Outcome | undefined> {
    // Cancelling frees a slot, so it works even while replicas do not confirm.
    const giveUp = proposed.status === 'cancelled' ? AbortSignal.abort() : undefined;
    await this.sendDurably(proposed, giveUp);
    return this.lost ? undefined : this.outcome;
  }

  private sendDurably(outcome: Outcome | undefined, giveUp?: AbortSignal): Promise<void> {
    const sent = this.store.durably(() => this.send(outcome), giveUp);
    return sent.catch((error: unknown) => this.lose(error));
  }

  private sendPending(): void {
    this.sendIsDue = false;
    if (this.pending.length > 0) void this.send();
  }

  private send(outcome?: Outcome): Promise<void> {
    clearTimeout(this.gathering);
    const entries = this.pending;
    this.pending = [];
    if (!this.lost)
      this.lastBatch = this.sendBatch(entries, outcome).catch((error: unknown) => this.lose(error));
    return this.lastBatch;
  }

  private async sendBatch(entries: LogEntry[], outcome: Outcome | undefined): Promise<void> {
    const { job, owner, stop } = this.claim;
    const asked = entries.filter((entry) => entry.type === 'action.required');
    const actions = asked.map((entry) => ({
      id: entry.data.id,
      place: entries.indexOf(entry) + 1,
      wait_ms: Date.parse(entry.data.expires_at) - Date.now(),
    }));
    const advanced = entries.some(isAdvance);
    const spent = entries.flatMap(listSpending);
    const labels = entries.flatMap(listModelLabels);
    const delivered = outcome?.status === 'completed' ? this.state.steering.delivered : undefined;
    const number = ++this.batches;
    const previous = this.lastBatch;
    const progress = entries.every(isPiece) ? '' : JSON.stringify(describeProgress(this.state));
    const stashed = entries.reduce((sum, entry) => sum + weighLargeImages(entry), 0);
    const stored =
      stashed === 0
        ? entries
        : await Promise.all(entries.map((entry) => stashImages(this.store, job, entry)));
    const lines = stored.map((entry) => this.serialise(entry));
    const bytes = lines.reduce((sum, line) => sum + Buffer.byteLength(line), 0);
    this.countBytes(bytes + stashed);
    const reply = await this.deliver(
      { job, owner, number, advanced, spent, actions, bytes, stashed, labels, delivered },
      [
        progress,
        outcome ? stringifyJson(outcome) : '',
        ...asked.map(({ data }) => stringifyJson(data)),
        ...lines,
      ],
      previous,
    );
    if (reply.verdict !== 'stored') return this.lose();
    if (reply.cancel) stop.abort(new Stop({ status: 'cancelled' }));
    if (reply.outcome) this.outcome = Outcome.parse(parseJsonOrThrow(reply.outcome));
    const ids = reply.messages?.split(' ').map(Number) ?? [];
    if (ids.length > this.messageIds.length) this.messageIds = ids;
    await this.takeMessages();
  }

  /** Adds the messages that the state lacks. Several calls may run at once, and beside a `load`. */
  private async takeMessages(): Promise<void> {
    const findNext = (): number | undefined => this.messageIds[this.state.steering.added.length];
    for (let id = findNext(); id !== undefined; id = findNext()) {
      const fetched = await fetchMessage(this.store, this.claim, id);
      if (!fetched) return;
      if (findNext() !== id) continue;
      applyEntry(this.state, fetched.entry);
      this.countBytes(fetched.bytes);
      this.onMessage?.(fetched.entry);
    }
  }

  /** Sends a batch until it is its turn and Redis has room for it. */
  private async deliver(
    batch: Omit<ScriptArgs<'append'>, 'is_stopping'>,
    texts: string[],
    previous: Promise<void>,
  ): Promise<ScriptReply<'append'>> {
    const { stop } = this.claim;
    const append = (): Promise<ScriptReply<'append'>> =>
      this.store.call('append', { ...batch, is_stopping: stop.signal.aborted }, ...texts);
    let reply = await append();
    if (reply.verdict === 'early') {
      await previous;
      // If it is still early, Redis has lost batches that it had stored, and the claim is over.
      if (!this.lost) reply = await append();
    }
    const deadline = performance.now() + this.maxHoldMs;
    while (reply.verdict === 'held') {
      await waitForRoom(this.store, { ...batch, stop, deadline });
      reply = await append();
    }
    return reply;
  }

  /**
   * The next claim would take what the schema lacks for a newer version's, and leave the job. So a
   * stray field is left out, and a wrong value fails the job. Pieces of text are many, and are built
   * from literals, so they skip the parse.
   */
  private serialise(entry: LogEntry): string {
    if (isPiece(entry)) return JSON.stringify(entry);
    const { data = entry, error } = LogEntry.safeParse(entry);
    if (error) this.claim.stop.abort(new Stop(internalFailure(this.store, this.claim.job, error)));
    return stringifyJson(data);
  }

  private countBytes(bytes: number): void {
    const { maxLogMb } = this.store;
    this.bytes += bytes;
    if (this.bytes <= maxLogMb * 1024 * 1024) return;
    this.claim.stop.abort(new Stop(logLimitFailure(maxLogMb)));
  }

  private lose(error?: unknown): void {
    if (this.lost || this.isLeft) return;
    this.lost = true;
    this.store.logger.warn({ job: this.claim.job, err: error }, 'lost the claim on a job');
    this.claim.stop.abort(new Stop({ status: 'paused' }));
  }
}

/** A job counts for the model that gave its first reply. */
function listSpending(entry: LogEntry): Spending[] {
  const spent = spentBy(entry);
  const isFirst = entry.type === 'model.replied' && entry.data.step === 1;
  return spent ? [spending(spent.model, spent.usage, Number(isFirst))] : [];
}

function listModelLabels({ type, data }: LogEntry): string[] {
  const setsModel = type === 'job.started' || type === 'context.changed';
  return setsModel ? listLabels({ model: data.model }) : [];
}

function isAdvance({ type, data }: LogEntry): boolean {
  return type === 'model.replied' || (type === 'tool.ended' && data.status !== 'interrupted');
}
