// For the protocols in which a request lasts until its job ends or needs the caller.
import {
  type ChildAction,
  countJobChars,
  hasEnded,
  isLargeJob,
  type Item,
  type Job,
  type JobEvent,
  refusals,
  Transcript,
} from '#protocol';
import type { Door } from './index.js';

/** The actions that hold a job up, its children's too. Each is answered at its own `job`. */
export function listAwaitedActions({ id, status, actions, child_actions }: Job): ChildAction[] {
  // A running job may still be busy with the calls that come before the one that asks.
  const own = status === 'waiting' ? actions : [];
  return [...own.map((action) => ({ ...action, job: id })), ...(child_actions ?? [])];
}

/** The job at which an action is answered: a child, or else the job itself. */
export function findActionOwner({ id, child_actions }: Job, action: string): string {
  return child_actions?.find((open) => open.id === action)?.job ?? id;
}

/** Waits end together, so large answers take turns. One whose turn is late still has to be told. */
export async function waitForTurn(door: Door, job: Job): Promise<void> {
  if (isLargeJob(job) || job.changes?.length) await door.reserve('job').catch(() => undefined);
}

/** Whether a job has ended or needs an answer, so that there is nothing to wait for. */
export function isAtRest(job: Job): boolean {
  return hasEnded(job.status) || listAwaitedActions(job).length > 0;
}

export const TRUNCATION_NOTE = "The answer was cut off at the model's output limit.";

export type WatchedItem = Exclude<Item, { type: 'end' }> | { type: 'rest'; job: Job };

/** One request's place in a job's log. Any process can make one, so a client may come back to any. */
export class JobWatch {
  /** The last event that has been read. Before the first, its id is 0. */
  last: Pick<JobEvent, 'id' | 'at'> = { id: 0, at: '' };
  /** The reply that the model is writing, or else its last one. */
  reply = '';
  /** Whether the job has completed with a reply that was cut off. Only its log says so. */
  isTruncated = false;
  private readonly transcript = new Transcript();

  /** `bodyBytes` is the size of the request, which stays in memory for as long as it waits. */
  constructor(
    private readonly door: Door,
    private readonly id: string,
    private readonly bodyBytes: number,
  ) {}

  /** Passes over what has happened so far. Read the job after this, so that no change is missed. */
  async catchUp(onEvent?: (event: JobEvent) => void): Promise<void> {
    const options = { after: this.last.id, follow: false, signal: this.door.signal };
    for await (const event of this.door.errand.jobs.events(this.id, options)) {
      onEvent?.(event);
      this.add(event);
    }
  }

  /** The new items of a job that was last read as `job`. The last is `rest`, when it next comes to one. */
  async *follow(job: Job, signal = this.door.signal): AsyncGenerator<WatchedItem, void, void> {
    const { jobs } = this.door.errand;
    this.door.keep(this.bodyBytes + countJobChars(job));
    for await (const event of jobs.events(this.id, { after: this.last.id, signal })) {
      for (const item of this.add(event)) {
        if (item.type === 'end') return yield await this.rest(item.job);
        yield item;
      }
      if (event.type !== 'job.waiting' && event.type !== 'child_action.required') continue;
      // The log may be ahead of this reader, and have the answer already.
      const now = await jobs.get(this.id, { signal });
      if (listAwaitedActions(now).length > 0) return yield await this.rest(now);
    }
    throw refusals.noJob();
  }

  private add(event: JobEvent): Item[] {
    this.last = { id: event.id, at: event.at };
    const items = this.transcript.add(event);
    for (const item of items) {
      if (item.type === 'text') this.reply += item.text;
      else if (item.type === 'step' || item.type === 'retraction') this.reply = '';
      else if (item.type === 'end')
        this.isTruncated = item.truncated && item.job.status === 'completed';
    }
    return items;
  }

  private async rest(job: Job): Promise<WatchedItem> {
    await waitForTurn(this.door, job);
    return { type: 'rest', job };
  }
}
