import { once } from 'node:events';
import { createRequire } from 'node:module';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import { codeOf } from '#base';
import type { Question } from './thread/judge.js';

const MAX_THREADS = 4;
const HEAP_MB = 256;
const IDLE_MS = 30_000;

/** Judges schemas off the event loop, in threads that start on demand and end when idle. */
export class Threads {
  private readonly idle = new Map<Worker, NodeJS.Timeout>();
  private readonly waiting: (() => void)[] = [];
  private busy = 0;

  constructor(private readonly deadlineMs: number) {}

  /** What is wrong, if anything. Neither the wait for a thread nor its start counts as time. */
  async ask(question: Question): Promise<string | undefined> {
    if (this.busy < MAX_THREADS) this.busy++;
    else await new Promise<void>((resolve) => this.waiting.push(resolve));
    try {
      return await this.answer(this.takeIdle() ?? (await startThread()), question);
    } finally {
      const next = this.waiting.shift();
      if (next) next();
      else this.busy--;
    }
  }

  private async answer(thread: Worker, question: Question): Promise<string | undefined> {
    const settled = new AbortController();
    const { signal } = settled;
    // After a freeze of this process, an answer that is already there is read first.
    const late = sleep(this.deadlineMs, undefined, { signal }).then(() => setImmediate());
    thread.postMessage(question, []);
    try {
      const reply: unknown[] | void = await Promise.race([once(thread, 'message'), late]);
      if (reply) {
        this.rest(thread);
        return typeof reply[0] === 'string' ? reply[0] : undefined;
      }
      await thread.terminate();
      return tooCostly(`${this.deadlineMs / 1000} seconds`);
    } catch (error) {
      if (codeOf(error) === 'ERR_WORKER_OUT_OF_MEMORY') return tooCostly(`${HEAP_MB} MB`);
      throw error;
    } finally {
      settled.abort();
    }
  }

  private rest(thread: Worker): void {
    thread.unref();
    const retire = (): void => {
      this.idle.delete(thread);
      void thread.terminate();
    };
    this.idle.set(thread, setTimeout(retire, IDLE_MS).unref());
  }

  private takeIdle(): Worker | undefined {
    const [thread, timer] = [...this.idle].at(-1) ?? [];
    clearTimeout(timer);
    if (thread) this.idle.delete(thread);
    return thread;
  }
}

async function startThread(): Promise<Worker> {
  const thread = new Worker(createRequire(import.meta.url).resolve('#models/schema/thread'), {
    execArgv: [],
    resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
  });
  await once(thread, 'message');
  return thread;
}

function tooCostly(limit: string): string {
  return `Checking against the schema takes over ${limit}. A pattern, a $ref or uniqueItems is too costly.`;
}
