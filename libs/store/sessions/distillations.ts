import { z } from 'zod';
import { OutageError } from '#agent';
import { orUnavailable } from '../connection/outage.js';
import type { SessionFolders } from '../folders.js';
import { keys } from '../keys.js';
import { addChore, consumeChores, type Retry, type StopChores } from '../queue/chores.js';
import type { Store } from '../store.js';
import { eraseIfGone, locateSession } from './sessions.js';

/** One key can take half of these. */
const AT_ONCE = 8;
/** While its model is unavailable, a distillation is tried again for half an hour. */
const IN_OUTAGE = { afterMs: 15_000, attempts: 120 };

const Request = z.object({ session: z.string(), forced: z.boolean() });

type Distill = (request: {
  key: string;
  session: string;
  folders: SessionFolders;
  forced: boolean;
  signal: AbortSignal;
}) => Promise<boolean>;

const toChorePath = (
  key: string,
  session: string,
  forced: boolean,
): ['distill', string, string] => ['distill', key, `${session}.${forced}`];

/** However many jobs end meanwhile, a session has one distillation running and one waiting. */
export async function queueDistillation(
  store: Store,
  session: string,
  forced: boolean,
): Promise<void> {
  const found = await locateSession(store, session);
  if (!found) return;
  const path = toChorePath(found.key, session, forced);
  await addChore(store, { path, data: { session, forced }, repeats: true });
}

export async function requestDistillation(store: Store, session: string): Promise<void> {
  await store.call('distill', { session });
}

/** Whether a distillation has been asked for, waits or runs. */
export async function isDistilling(
  { redis }: Store,
  key: string,
  session: string,
): Promise<boolean> {
  const chores = [true, false].map((forced) =>
    keys.chore(toChorePath(key, session, forced).join(':')),
  );
  // The task goes only after its chore has come, so it is read first.
  const [due, queued] = await Promise.all([
    redis.zscore(keys.due, `distill:${session}:asked`),
    redis.exists(chores),
  ]).catch(orUnavailable);
  return due !== null || queued > 0;
}

export function consumeDistillations(store: Store, lockMs: number, distill: Distill): StopChores {
  const { logger } = store;
  async function run(
    data: unknown,
    signal: AbortSignal,
    attempt: number,
  ): Promise<Retry | undefined> {
    const { session, forced } = Request.parse(data);
    const found = await locateSession(store, session);
    if (!found || found.isRetired) return undefined;
    try {
      const isDone = await distill({ ...found, session, forced, signal });
      if (isDone) logger.info({ session }, 'session distilled');
    } catch (error) {
      if (signal.aborted) throw error;
      if (error instanceof OutageError && attempt < IN_OUTAGE.attempts)
        return { afterMs: IN_OUTAGE.afterMs };
      logger.warn({ session, err: error }, 'a distillation failed; the old summary stays');
    } finally {
      await eraseIfGone(store, session, found.folders);
    }
    return undefined;
  }
  function adopt(data: unknown): Promise<void> {
    const { session, forced } = Request.parse(data);
    return queueDistillation(store, session, forced);
  }
  const legacy = { queue: store.queues.distill, adopt };
  return consumeChores(store, { queue: 'distill', concurrency: AT_ONCE, lockMs, run, legacy });
}
