import { setTimeout as sleep } from 'node:timers/promises';
import { type Job as QueueJob, WaitingError, Worker } from 'bullmq';
import { connect } from './connection.js';
import { QUEUE_PREFIX, type QueueName, type Store } from './store.js';

const HAND_BACK_MS = 2000;

interface ChoreOptions {
  queue: QueueName;
  concurrency: number;
  lockMs: number;
  /** The milliseconds until the next attempt. */
  backoff?: (failures: number) => number;
}

export interface Chores {
  /** Aborts what is running, and leaves it to another worker. */
  stop(): Promise<void>;
}

/** Works on a queue beside the jobs' own. A chore must be safe to do twice. */
export function consumeChores(
  store: Store,
  { queue, concurrency, lockMs, backoff }: ChoreOptions,
  doChore: (data: unknown, signal: AbortSignal, attempt: number) => Promise<void>,
): Chores {
  const running = new Set<AbortController>();
  async function deliver(chore: QueueJob<unknown>, token?: string): Promise<void> {
    const stop = new AbortController();
    running.add(stop);
    try {
      await doChore(chore.data, stop.signal, chore.attemptsMade + 1);
    } catch (error) {
      if (!stop.signal.aborted) throw error;
      await chore.moveToWait(token);
      throw new WaitingError();
    } finally {
      running.delete(stop);
    }
  }

  const connection = connect(store.redisUrl, 'patient');
  const worker = new Worker(queue, deliver, {
    connection,
    prefix: QUEUE_PREFIX,
    concurrency,
    lockDuration: lockMs,
    stalledInterval: lockMs / 2,
    maxStalledCount: 1e6,
    runRetryDelay: 500,
    settings: { backoffStrategy: backoff },
    skipVersionCheck: true,
  }).on('error', (error) => store.logger.debug({ err: error }, 'queue error'));
  return {
    async stop() {
      const closed = worker.close();
      for (const stop of running) stop.abort();
      await Promise.race([closed, sleep(HAND_BACK_MS, undefined, { ref: false })]);
      connection.disconnect();
    },
  };
}
