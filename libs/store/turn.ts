import type { Halt } from '#agent';
import { failure } from '#protocol';
import { endJob } from './ending.js';
import type { Claim } from './held-log.js';
import { type Hold, internalFailure, withHold } from './hold.js';
import { park } from './parking.js';
import type { Store } from './store.js';
import { spentCap } from './usage.js';

const WORKER_LOST = JSON.stringify(
  failure(
    'worker_lost',
    'Three workers in a row were lost while running this job, with no progress between.',
    true,
  ),
);

const CAP_SPENT = JSON.stringify(failure('quota_exceeded', spentCap().message, true));

export interface Delivery {
  run: number;
  attempt: number;
  worker: string;
}

/** One worker's turn at a job: claim it, run it, and then end it, park it or hand it over. */
export async function takeTurn(
  store: Store,
  claim: Claim,
  delivery: Delivery,
  runJob: (hold: Hold) => Promise<Halt>,
): Promise<void> {
  const { job, owner } = claim;
  const at = new Date().toISOString();
  const { verdict, values } = await store.call('claim', {
    job,
    owner,
    ...delivery,
    at,
    lost: WORKER_LOST,
    spent: CAP_SPENT,
  });
  if (verdict !== 'granted') return;

  await withHold(store, claim, values, async (hold) => {
    announce(store, hold, delivery.worker);
    const run = (): Promise<Halt> =>
      runJob(hold).catch((error: unknown) => internalFailure(store, job, error));

    let halt = hold.outcome ?? (await run());
    while (halt.status === 'waiting') {
      const parking = await park(store, hold, halt);
      if (parking === 'parked') return;
      halt = parking === 'refused' ? await run() : { status: 'paused' };
    }
    if (halt.status !== 'paused' && (await endJob(store, hold, halt))) return;
    await hold.log.flush();
    hold.log.lost = true;
    await store.call('release', { job, owner });
    store.logger.info({ job }, 'job handed over');
  });
}

function announce(
  { logger, metrics }: Store,
  { claim, record, log, outcome }: Hold,
  worker: string,
): void {
  const reason = record.resume;
  logger.info({ job: claim.job, key: record.key, reason }, reason ? 'job resumed' : 'job started');
  if (reason === undefined)
    metrics.queueWait.observe(Math.max(0, Date.now() - Date.parse(record.created_at)) / 1000);
  if (reason === 'worker_lost') metrics.takeovers.inc();
  if (reason && log.state.start && !outcome)
    log.append({ type: 'job.resumed', data: { worker, reason } });
}
