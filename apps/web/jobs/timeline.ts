// Folds a job's events into the rows of its timeline, and the spans of time that it spent on each.
import {
  type Call,
  type CheckResult,
  type ChildAction,
  hasResult,
  type Item,
  type Job,
  type JobEvent,
  Transcript,
  type Usage,
} from '#protocol';

export type NotedItem = Extract<
  Item,
  {
    type:
      | 'start'
      | 'message'
      | 'retraction'
      | 'decision'
      | 'escalation'
      | 'warning'
      | 'resumption'
      | 'context'
      | 'push'
      | 'pull_request'
      | 'end';
  }
>;

/** Times are in milliseconds since the epoch. A row with no `endedAt` is still going on. */
interface Timed {
  at: number;
  endedAt?: number;
}

export interface StepRow extends Timed {
  type: 'step';
  step: number;
  text: string;
  reasoning: string;
  reply?: { model: string; usage: Usage };
}

export interface CallRow extends Timed {
  type: 'call';
  call: Call;
  liveOutput: string;
  durationMs?: number;
}

export interface StageRow extends Timed {
  type: 'stage';
  stage: 'setup' | 'check';
  output: string;
  result?: CheckResult;
}

export interface NoteRow extends Timed {
  type: 'note';
  note: NotedItem;
}

export type Row = StepRow | CallRow | StageRow | NoteRow;

export const LANES = ['model', 'tools', 'checks', 'waiting'] as const;

export interface Span extends Timed {
  lane: (typeof LANES)[number];
  /** The index of the row that tells of it. */
  row: number;
  hasFailed?: boolean;
}

export interface TimelineState {
  events: JobEvent[];
  rows: Row[];
  spans: Span[];
  /** The open actions whose turn has come, a child's too. */
  actions: ChildAction[];
  ended?: Job;
}

export class Timeline {
  private readonly transcript = new Transcript();
  private readonly events: JobEvent[] = [];
  private readonly rows: Row[] = [];
  /** Where the rows that are still going on are: `step`, `stage`, and `call <id>`. */
  private readonly open = new Map<string, number>();
  private readonly waits: Span[] = [];
  /** When the job last did something. A check is logged from its first output, and began then. */
  private workedAt = 0;
  private ended?: Job;

  /** A row is replaced when it changes, so a view can tell by identity which ones to draw again. */
  read(): TimelineState {
    return {
      events: [...this.events],
      rows: [...this.rows],
      spans: [...this.waits, ...this.rows.flatMap(toSpans)],
      actions: [...this.transcript.asked.values()],
      ended: this.ended,
    };
  }

  add(event: JobEvent): void {
    const at = Date.parse(event.at);
    this.events.push(event);
    for (const item of this.transcript.add(event)) this.addItem(item, at);
    if (event.type !== 'message.added') this.workedAt = at;
  }

  private addItem(item: Item, at: number): void {
    switch (item.type) {
      case 'wait':
        // A step that waits out an outage stays open, but the model's time stops here.
        this.change('step', (row) => ({ endedAt: at, ...row }));
        this.endWait(at);
        this.waits.push({ lane: 'waiting', at, row: Math.max(0, this.rows.length - 1) });
        return;
      case 'start':
        this.endWait(at);
        return this.addNote(item, at);
      case 'resumption':
        this.endWait(at);
        if (item.reason === 'action') return;
        // The next worker runs a set-up or a check again from its start.
        this.close('stage', this.workedAt);
        return this.addNote(item, at);
      case 'step':
        this.endWait(at);
        this.close('step', this.workedAt);
        return this.begin('step', { type: 'step', at, step: item.step, text: '', reasoning: '' });
      case 'text':
      case 'reasoning':
        return this.change('step', (row) =>
          row.type === 'step' ? { ...row, [item.type]: row[item.type] + item.text } : row,
        );
      case 'retraction':
        return this.retract(item, at);
      case 'reply':
        this.change('step', (row) =>
          row.type === 'step' ? { ...row, text: item.text, reply: item } : row,
        );
        return this.close('step', at);
      case 'call':
        if (item.call.status === 'running') this.endWait(at);
        return this.showCall(item.call, at);
      case 'output':
        return this.change(`call ${item.callId}`, (row) =>
          row.type === 'call' ? { ...row, liveOutput: row.liveOutput + item.text } : row,
        );
      case 'stage_output':
        return this.changeStage(item.stage, (row) => ({ ...row, output: row.output + item.text }));
      case 'setup':
      case 'check':
        this.changeStage(item.type, (row) => ({ ...row, output: item.output, result: item }));
        return this.close('stage', at);
      case 'end':
        this.ended = item.job;
        this.endWait(at);
        for (const name of this.open.keys()) this.close(name, at);
        return this.addNote(item, at);
      case 'context':
      case 'push':
      case 'pull_request':
      case 'message':
      case 'decision':
      case 'escalation':
      case 'warning':
        return this.addNote(item, at);
      default:
    }
  }

  /** The attempt that was given up keeps its row, empty, and the next attempt follows the note. */
  private retract(item: Extract<Item, { type: 'retraction' }>, at: number): void {
    const row = this.rows[this.open.get('step') ?? -1];
    this.change('step', (given) => ({ ...given, text: '', reasoning: '' }));
    this.close('step', at);
    this.addNote(item, at);
    if (row?.type === 'step')
      this.begin('step', { type: 'step', at, step: row.step, text: '', reasoning: '' });
  }

  private showCall(call: Call, at: number): void {
    const name = `call ${call.id}`;
    if (!this.open.has(name)) this.begin(name, { type: 'call', at, call, liveOutput: '' });
    this.change(name, (row) => {
      // The time in which a call waited for its approval is not the tool's.
      if (call.status === 'running') return { ...row, at, call, liveOutput: '' };
      const hasRun = row.type === 'call' && row.call.status === 'running';
      // A call that the job parked for, such as a delegation, has no duration of its own.
      return { ...row, call, durationMs: hasRun ? call.durationMs || at - row.at : undefined };
    });
    if (hasResult(call)) this.close(name, at);
  }

  private changeStage(stage: StageRow['stage'], change: (row: StageRow) => StageRow): void {
    if (!this.open.has('stage')) {
      this.begin('stage', { type: 'stage', at: this.workedAt, stage, output: '' });
    }
    this.change('stage', (row) => (row.type === 'stage' ? change(row) : row));
  }

  private addNote(note: NotedItem, at: number): void {
    this.rows.push({ type: 'note', at, endedAt: at, note });
  }

  private begin(name: string, row: Row): void {
    this.open.set(name, this.rows.push(row) - 1);
  }

  private change(name: string, change: (row: Row) => Row): void {
    const index = this.open.get(name) ?? -1;
    const row = this.rows[index];
    if (row) this.rows[index] = change(row);
  }

  private close(name: string, endedAt: number): void {
    this.change(name, (row) => ({ endedAt, ...row }));
    this.open.delete(name);
  }

  private endWait(endedAt: number): void {
    const last = this.waits.pop();
    if (last) this.waits.push({ endedAt, ...last });
  }
}

/**
 * No event says when a worker took the job, because `job.started` follows the clone and the set-up.
 * With the job's `started_at`, the first wait ends there, and the set-up begins there.
 */
export function withStart(state: TimelineState, startedAt: number): TimelineState {
  const delay = <T extends Timed>(timed: T): T =>
    timed.at < startedAt ? { ...timed, at: startedAt } : timed;
  return {
    ...state,
    rows: state.rows.map((row) => (row.type === 'stage' ? delay(row) : row)),
    spans: state.spans.map((span) => {
      if (span.lane !== 'waiting') return delay(span);
      return span.at <= startedAt
        ? { ...span, endedAt: Math.min(span.endedAt ?? startedAt, startedAt) }
        : span;
    }),
  };
}

function toSpans(row: Row, index: number): Span[] {
  const span = { at: row.at, endedAt: row.endedAt, row: index };
  if (row.type === 'step') return [{ ...span, lane: 'model' }];
  if (row.type === 'stage')
    return [{ ...span, lane: 'checks', hasFailed: row.result?.passed === false }];
  if (row.type === 'note' || row.call.status === 'pending' || row.call.status === 'denied')
    return [];
  return [{ ...span, lane: 'tools', hasFailed: row.call.status === 'error' }];
}

/** The time that spans cover. Calls may run side by side, and their overlap counts once. */
export function measureSpans(spans: Timed[], end: number): number {
  let [total, reached] = [0, 0];
  for (const { at, endedAt = end } of spans.toSorted((a, b) => a.at - b.at)) {
    total += Math.max(0, endedAt - Math.max(at, reached));
    reached = Math.max(reached, endedAt);
  }
  return total;
}
