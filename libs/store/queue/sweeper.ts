import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '#protocol';
import type { Store } from '../store.js';
import { runTask } from './tasks.js';

const SWEEP_EVERY_MS = 500;
const LEND_MS = 5000;
const MAX_AT_ONCE = 32;
const STOP_WAIT_MS = 1000;

/** Runs tasks: at once those that this process's scripts make due, and in sweeps all that are left. */
export class Sweeper {
  private readonly running = new Map<string, Promise<void>>();
  private readonly stopped = new AbortController();

  constructor(private readonly store: Store) {
    if (store.sweeps) void this.sweepUntilStopped();
  }

  actOn(tasks: string[]): Promise<unknown> {
    // The rest of a long list is due in Redis as well, and waits for a sweep.
    const urgent = tasks.filter(
      (task, index) => index < MAX_AT_ONCE || task.startsWith('enqueue:'),
    );
    return Promise.all(urgent.map((task) => this.start(task)));
  }

  async stop(): Promise<void> {
    this.stopped.abort();
    await Promise.race([
      Promise.all(this.running.values()),
      sleep(STOP_WAIT_MS, undefined, { ref: false }),
    ]);
  }

  private start(task: string): Promise<void> {
    const attempt =
      this.running.get(task) ??
      runTask(this.store, task)
        .then(
          () => undefined,
          (error: unknown) => this.report(error, task),
        )
        .finally(() => this.running.delete(task));
    this.running.set(task, attempt);
    return attempt;
  }

  private async sweepUntilStopped(): Promise<void> {
    const { signal } = this.stopped;
    while (!signal.aborted) {
      await sleep(SWEEP_EVERY_MS, undefined, { signal }).catch(() => undefined);
      await this.sweep().catch((error: unknown) => this.report(error, 'sweep'));
    }
  }

  /** Stops when it gets a task a second time, since one that needs a worker is due again at once. */
  async sweep(): Promise<void> {
    const seen = new Set<string>();
    while (!this.stopped.signal.aborted && this.store.redis.status === 'ready') {
      const count = MAX_AT_ONCE - this.running.size;
      if (count > 0) {
        const { tasks } = await this.store.call('sweep', { count, lend_ms: LEND_MS });
        void this.actOn(tasks);
        if (tasks.length < count || tasks.some((task) => seen.has(task))) return;
        for (const task of tasks) seen.add(task);
      }
      if (this.running.size > 0) await Promise.race(this.running.values());
    }
  }

  private report(error: unknown, task: string): void {
    // An outage is logged once, where it is noticed.
    if (error instanceof Refusal || this.stopped.signal.aborted) return;
    this.store.logger.warn({ task, err: error }, 'a task failed, and will be tried again');
  }
}
