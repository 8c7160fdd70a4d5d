import { type Job, type Processor, WaitingError, Worker, type WorkerOptions } from 'bullmq';
import type { Redis } from 'ioredis';
import { keys } from '../keys.js';
import { connect, waitAtMost } from '../redis.js';
import type { QueueName, Store } from '../store.js';

const HAND_BACK_MS = 2000;

interface ChoreOptions {
  queue: QueueName;
  concurrency: number;
  lockMs: number;
  /** The milliseconds until the next attempt. */
  backoff?: (failures: number) => number;
}

/** Aborts the chores that are running, and leaves them to another worker. */
export type StopChores = () => Promise<void>;

/** Starts a BullMQ worker on a connection of its own. */
export function openWorker(
  { redisUrl, logger }: Store,
  queue: QueueName,
  deliver: Processor<unknown, void>,
  options: Omit<WorkerOptions, 'connection'>,
): { worker: Worker<unknown, void>; connection: Redis } {
  const connection = connect(redisUrl, 'patient');
  const worker = new Worker(queue, deliver, {
    ...options,
    connection,
    prefix: keys.queues,
    // BullMQ would drop a job that stalls, with no final event. claim.lua counts the crashes instead.
    maxStalledCount: 1e6,
    runRetryDelay: 500,
    skipVersionCheck: true,
  }).on('error', (error) => logger.debug({ err: error }, 'queue error'));
  return { worker, connection };
}

/** Works on a queue of webhooks or distillations. Such a chore must be safe to do twice. */
export function consumeChores(
  store: Store,
  { queue, concurrency, lockMs, backoff }: ChoreOptions,
  doChore: (data: unknown, signal: AbortSignal, attempt: number) => Promise<void>,
): StopChores {
  async function deliver(chore: Job<unknown>, token?: string, signal?: AbortSignal): Promise<void> {
    if (!signal) throw new Error('BullMQ gave the chore no signal.');
    try {
      await doChore(chore.data, signal, chore.attemptsMade + 1);
    } catch (error) {
      if (!signal.aborted) throw error;
      await chore.moveToWait(token);
      throw new WaitingError();
    }
  }

  const { worker, connection } = openWorker(store, queue, deliver, {
    concurrency,
    lockDuration: lockMs,
    stalledInterval: lockMs / 2,
    settings: { backoffStrategy: backoff },
  });
  return async () => {
    const closed = worker.close();
    worker.cancelAllJobs();
    await waitAtMost(HAND_BACK_MS, closed);
    connection.disconnect();
  };
}
