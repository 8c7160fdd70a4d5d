// Webhooks, distillations, ticks, live diffs and transcriptions. lua/include/chores.lua explains
// how they take turns.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Queue } from 'bullmq';
import { Refusal } from '#protocol';
import { keys } from '../keys.js';
import { waitAtMost } from '../redis.js';
import type { ScriptArgs, ScriptReply } from '../scripts.js';
import type { Store } from '../store.js';

/** New chores are announced. This is how soon a worker finds one that has become due again. */
const LOOK_EVERY_MS = 500;
const HAND_BACK_MS = 2000;
const ADOPT_AT_ONCE = 200;

type ChoreQueue = 'webhooks' | 'distill' | 'ticks' | 'diffs' | 'audio';
type Taken = Extract<ScriptReply<'take-chore'>, { verdict: 'taken' }>;
type Update = Omit<ScriptArgs<'update-chore'>, 'chore' | 'owner'>;

interface Chore {
  /** The queue, the key, any groups within the key, and an id. No part may have a colon. */
  path: readonly [ChoreQueue, string, ...string[]];
  data: object;
  /** The most chores that the key may have, and then each group within it. */
  limits?: number[];
  /** If a chore of this path is running, it runs again afterwards. */
  repeats?: boolean;
}

export interface Retry {
  afterMs: number;
  /** Holds back a whole group above the chore. The key's has the depth 1. */
  pause?: Update['pause'];
}

interface ChoreOptions {
  queue: ChoreQueue;
  concurrency: number;
  lockMs: number;
  /** Must be safe to do twice. An error gives the chore up, unless it is an abort or an outage. */
  run: (data: unknown, signal: AbortSignal, attempt: number) => Promise<Retry | undefined>;
  legacy?: LegacyQueue;
}

/** Where Redis format 1 has left such chores in BullMQ. `adopt` queues one of them again. */
interface LegacyQueue {
  queue: Queue;
  adopt: (data: unknown) => Promise<void>;
}

/** Aborts the chores that are running, and leaves them to another worker. */
export type StopChores = () => Promise<void>;

/** Returns false if a limit refuses the chore. */
export async function addChore(
  store: Store,
  { path, data, limits = [], repeats = false }: Chore,
): Promise<boolean> {
  const args = { chore: path.join(':'), limits, repeats };
  return (await store.call('add-chore', args, JSON.stringify(data))).verdict === 'queued';
}

export function consumeChores(store: Store, options: ChoreOptions): StopChores {
  const { queue, concurrency, lockMs, legacy } = options;
  const running = new Set<{ chore: string; stop: AbortController; ended: Promise<void> }>();
  const stopped = new AbortController();
  let idle = new AbortController();
  const wake = (): void => idle.abort();

  function report(error: unknown): void {
    // An outage is logged once, where it is noticed.
    if (error instanceof Refusal || stopped.signal.aborted) return;
    store.logger.warn({ queue, err: error }, 'a queue failed, and will be tried again');
  }

  async function startNext(): Promise<boolean> {
    if (running.size >= concurrency) return false;
    const owner = randomUUID();
    const names = [...running].map(({ chore }) => chore);
    // A stall can outlast the loan of a chore that is still running here.
    const full = [...names, ...findFullGroups(names, concurrency - running.size)];
    const taken = await store.call('take-chore', { queue, owner, lend_ms: lockMs, full });
    if (taken.verdict === 'none') return false;
    const stop = new AbortController();
    if (stopped.signal.aborted) stop.abort();
    const ended = runChore(store, options, { ...taken, owner }, stop.signal).catch(report);
    const entry = { chore: taken.chore, stop, ended };
    running.add(entry);
    void ended.then(() => running.delete(entry)).then(wake);
    return true;
  }

  async function takeUntilStopped(): Promise<void> {
    let isAdopted = false;
    while (!stopped.signal.aborted) {
      idle = new AbortController();
      if (await startNext().catch(report)) continue;
      isAdopted ||= !legacy || (await adoptFromBullMq(store, legacy).catch(report)) === 'done';
      await sleep(LOOK_EVERY_MS, undefined, { signal: idle.signal }).catch(() => undefined);
    }
    await Promise.all([...running].map(({ ended }) => ended));
  }

  const stopListening = store.feed.listen(keys.newChores, (name = queue) => {
    if (name === queue) wake();
  });
  const finished = takeUntilStopped();
  return async () => {
    stopped.abort();
    stopListening();
    wake();
    for (const { stop } of running) stop.abort();
    await waitAtMost(HAND_BACK_MS, finished);
  };
}

/**
 * The groups that may start no more chores. A key may run fewer than there are free places, and a
 * group within it fewer than that leaves. So chores that hang always leave room for their neighbours.
 */
function findFullGroups(running: string[], free: number): string[] {
  const paths = running.map((chore) => {
    const parts = chore.split(':');
    return parts.slice(2).map((_, depth) => parts.slice(0, depth + 2).join(':'));
  });
  const counts = new Map<string, number>();
  for (const group of paths.flat()) counts.set(group, (counts.get(group) ?? 0) + 1);
  const full = paths.flatMap((groups) => {
    let room = free;
    return groups.find((group) => (room -= counts.get(group) ?? 0) <= 0) ?? [];
  });
  return [...new Set(full)];
}

async function runChore(
  store: Store,
  { lockMs, run }: ChoreOptions,
  { chore, owner, data, failures }: Taken & { owner: string },
  signal: AbortSignal,
): Promise<void> {
  const update = (change: Update): Promise<unknown> =>
    store.call('update-chore', { chore, owner, ...change });
  const renew = (): void => void update({ due_in_ms: lockMs }).catch(() => undefined);
  const renewal = setInterval(renew, lockMs / 4).unref();
  let ending: Update = {};
  try {
    signal.throwIfAborted();
    const retry = await run(JSON.parse(data), signal, failures + 1);
    if (retry) ending = { due_in_ms: retry.afterMs, failures: failures + 1, pause: retry.pause };
  } catch (error) {
    if (signal.aborted) ending = { due_in_ms: 0 };
    else if (error instanceof Refusal) ending = { due_in_ms: LOOK_EVERY_MS };
    else store.logger.error({ chore, err: error }, 'a chore failed, and is given up');
  }
  clearInterval(renewal);
  await update(ending);
}

/** Moves one page. A chore leaves BullMQ only once it is queued here, so a crash loses none. */
async function adoptFromBullMq(
  store: Store,
  { queue: old, adopt }: LegacyQueue,
): Promise<'done' | 'more'> {
  const page = await old.getJobs(['active', 'waiting', 'delayed'], 0, ADOPT_AT_ONCE - 1);
  // A job that another worker has just removed is listed as undefined. One that the old worker held
  // cannot be removed until its lock has run out, and is left for a later page.
  for (const job of page.filter(Boolean)) {
    if (await store.redis.exists(old.toKey(`${job.id}:lock`))) continue;
    await adopt(job.data);
    await job.remove();
  }
  return page.length === 0 ? 'done' : 'more';
}
