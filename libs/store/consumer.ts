import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Job as QueueJob, Worker } from 'bullmq';
import { z } from 'zod';
import { type Halt, Stop } from '#agent';
import { connect } from './connection.js';
import type { Claim, HeldLog } from './held-log.js';
import type { Hold } from './hold.js';
import { Lease } from './lease.js';
import { QUEUE_PREFIX, type Store } from './store.js';
import { takeTurn } from './turn.js';

/** A worker stops acting on a job well before BullMQ can give it to another. */
export const LEASE_SHARE = 0.8;
/** After the drain, for storing what was cut short and handing it over. */
const HANDOVER_MS = 3000;

const Ticket = z.object({ job: z.string(), run: z.int() });

export interface ConsumerOptions {
  worker: string;
  concurrency: number;
  lockMs: number;
  runJob: (hold: Hold, drain: AbortSignal) => Promise<Halt>;
  onEntry: Claim['onEntry'];
}

export interface Consumer {
  /** Takes no more jobs, gives calls in flight `drainMs` to finish, and hands every job over. */
  stop(drainMs: number): Promise<void>;
}

interface Turn {
  job: string;
  ticket: string | undefined;
  lease: Lease;
  log?: HeldLog;
  nudged?: boolean;
}

export function consumeJobs(store: Store, options: ConsumerOptions): Consumer {
  const { worker: name, concurrency, lockMs } = options;
  const turns = new Set<Turn>();
  const drain = new AbortController();

  async function deliver(queueJob: QueueJob<unknown>): Promise<void> {
    const { job, run } = Ticket.parse(queueJob.data);
    const stop = new AbortController();
    const lease = new Lease(lockMs * LEASE_SHARE, () => stop.abort(new Stop({ status: 'paused' })));
    const turn: Turn = { job, ticket: queueJob.id, lease };
    const claim = {
      job,
      owner: randomUUID(),
      stop,
      checkLease: () => lease.check(),
      onEntry: options.onEntry,
    };
    turns.add(turn);
    try {
      await takeTurn(
        store,
        claim,
        { run, attempt: queueJob.attemptsStarted, worker: name },
        (hold) => {
          turn.log = hold.log;
          if (turn.nudged) void hold.log.sync();
          return options.runJob(hold, drain.signal);
        },
      );
    } catch (error) {
      store.logger.error({ job, err: error }, 'a turn at a job failed; it will be delivered again');
      throw error;
    } finally {
      lease.end();
      turns.delete(turn);
    }
  }

  const connection = connect(store.redisUrl, 'patient');
  const worker = new Worker('jobs', deliver, {
    connection,
    prefix: QUEUE_PREFIX,
    concurrency,
    lockDuration: lockMs,
    lockRenewTime: lockMs / 5,
    stalledInterval: lockMs / 10,
    // claim.lua counts the crashes, because BullMQ would drop the job with no final event.
    maxStalledCount: 1e6,
    runRetryDelay: 500,
    skipVersionCheck: true,
  });
  const leasesOf = (tickets: string[]): Lease[] => {
    const wanted = new Set<string | undefined>(tickets);
    return [...turns].filter(({ ticket }) => wanted.has(ticket)).map(({ lease }) => lease);
  };
  worker.on('locksRenewed', ({ jobIds }) => leasesOf(jobIds).forEach((lease) => lease.renew()));
  worker.on('lockRenewalFailed', (tickets) => leasesOf(tickets).forEach((lease) => lease.lapse()));
  worker.on('error', (error) => store.logger.debug({ err: error }, 'queue error'));

  const stopListening = store.feed.listen('errand:nudges', (job) => {
    for (const turn of turns) {
      if (job !== undefined && job !== turn.job) continue;
      turn.nudged = true;
      void turn.log?.sync();
    }
  });

  const announce = async (forMs: number): Promise<void> => {
    if (store.redis.status !== 'ready') return;
    await store
      .call('announce', { worker: name, slots: concurrency, for_ms: forMs })
      .catch(() => undefined);
  };
  const renewPresence = (): void => void announce(lockMs);
  const presence = setInterval(renewPresence, lockMs / 4);
  store.redis.on('ready', renewPresence);
  renewPresence();

  return {
    async stop(drainMs) {
      clearInterval(presence);
      store.redis.off('ready', renewPresence);
      void announce(0);
      // Closing comes first, or this worker would take back what it hands over.
      const closed = worker.close();
      drain.abort();
      const deadline = setTimeout(() => turns.forEach(({ lease }) => lease.lapse()), drainMs);
      const gaveUp = async (): Promise<void> => {
        const until = performance.now() + drainMs;
        while (turns.size > 0 && performance.now() < until)
          await sleep(100, undefined, { ref: false });
        await sleep(HANDOVER_MS, undefined, { ref: false });
      };
      await Promise.race([closed, gaveUp()]);
      clearTimeout(deadline);
      stopListening();
      connection.disconnect();
    },
  };
}
