import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { LogEntry } from '#agent';
import { isFinalEvent, Job, JsonObject, Refusal } from '#protocol';
import { DamagedFile, readEntries } from '../jobs/stored.js';
import { keys } from '../keys.js';
import type { Store } from '../store.js';
import { readArchive } from './archive.js';
import { Inbox } from './feed.js';

const RETRY_MS = 500;

/** Passes on event types that only a newer worker knows, and drops the private part. */
const PublicPart = z.object({ type: z.string(), at: z.string(), data: JsonObject });

type Next = string[] | 'behind' | 'archived' | 'missing';

export interface EventFrame {
  id: number;
  type: string;
  /** The whole event, on one line. */
  json: string;
}

/**
 * A job's events after an id, with no gap or repeat, up to the final one. The reader sets the pace.
 * It lasts through an outage of Redis, and ends early only on the signal or if the job is deleted.
 */
export async function* followEvents(
  store: Store,
  job: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<EventFrame[]> {
  let id = after;
  for await (const entries of followEntries(store, job, after, signal)) {
    const frames: EventFrame[] = [];
    for (const entry of entries) {
      const { type, at, data: stored } = PublicPart.parse(JSON.parse(entry));
      // A job that an older version ended gets the fields that were added since.
      const data = isFinalEvent(type) ? { ...Job.safeParse(stored).data, ...stored } : stored;
      id++;
      frames.push({ id, type, json: JSON.stringify({ id, type, job, at, data }) });
    }
    if (frames.length > 0) yield frames;
    if (signal.aborted || frames.some(({ type }) => isFinalEvent(type))) return;
  }
}

/** The same events as they are stored, in batches, with no end after the final one. */
export async function* followEntries(
  store: Store,
  job: string,
  after: number,
  signal: AbortSignal,
): AsyncGenerator<string[]> {
  const inbox = new Inbox();
  const stopListening = store.feed.listen(keys.events(job), (message) => inbox.receive(message));
  let cursor = after;
  let behind = false;
  try {
    while (!signal.aborted) {
      const next: Next = behind
        ? await readLog(store, job, cursor)
        : await inbox.take(cursor, signal);
      if (next === 'missing') return;
      if (next === 'archived') return yield* readArchive(store, job, cursor);
      if (next === 'behind' || next.length === 0) {
        behind = next === 'behind';
        continue;
      }
      cursor += next.length;
      yield next;
    }
  } catch (error) {
    // A stream that has begun can only be cut, so the cause goes to the server's log.
    if (error instanceof DamagedFile) store.logger.error({ job }, error.message);
    throw error;
  } finally {
    stopListening();
  }
}

async function readLog(store: Store, job: string, after: number): Promise<Next> {
  try {
    const reply = await store.call('read-log', { job, after });
    return reply.verdict === 'found' ? reply.entries : reply.verdict;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await sleep(RETRY_MS);
    return 'behind';
  }
}

/** The entries of a job that this version knows. There are none once the log has left Redis. */
export async function readLiveLog({ redis }: Store, job: string): Promise<LogEntry[]> {
  return readEntries(await redis.lrange(keys.log(job), 0, -1)).value;
}
