import { type Halt, stamp, Stop } from '#agent';
import { JobId } from '#protocol';
import { followEvents } from './follow.js';
import type { Hold } from './hold.js';
import { Strings } from './scripts.js';
import type { Store } from './store.js';

export type Waiting = Extract<Halt, { status: 'waiting' }>;

/** Gives up the job's slot. `refused` if what it would wait for has come; the log then has that. */
export async function park(store: Store, hold: Hold, halt: Waiting): Promise<string> {
  return (await callPark(store, hold, halt, false)).verdict;
}

/** Waits like a parked job, but in its slot, until the signal. True if the job can go on. */
export async function linger(
  store: Store,
  hold: Hold,
  halt: Waiting,
  until: AbortSignal,
): Promise<boolean> {
  // A child's end is in its own log only, where the events stop with it.
  const onChild = JobId.safeParse(halt.blockedOn).success;
  for (;;) {
    const { verdict, logLength } = await callPark(store, hold, halt, true);
    if (verdict !== 'lingering' || until.aborted) return verdict === 'refused';
    const [job, after] = onChild ? [halt.blockedOn, 0] : [hold.claim.job, logLength];
    for await (const frames of followEvents(store, job, after, until)) {
      if (!onChild && frames.some(({ type }) => type === 'action.resolved')) break;
    }
  }
}

async function callPark(
  store: Store,
  { claim, record, log }: Hold,
  halt: Waiting,
  keepsSlot: boolean,
): Promise<{ verdict: string; logLength: number }> {
  await log.flush();
  if (log.lost) return { verdict: 'fenced', logLength: 0 };
  const { verdict, values } = await store.call(
    'park',
    { job: claim.job, owner: claim.owner, blocked_on: halt.blockedOn, keeps_slot: keepsSlot },
    JSON.stringify(stamp({ type: 'job.waiting', data: { actions: halt.actions } })),
    JSON.stringify(
      stamp({ type: 'job.resumed', data: { worker: record.worker ?? '', reason: 'action' } }),
    ),
  );
  if (verdict === 'refused') {
    const [cancel, lines] = values;
    if (cancel) claim.stop.abort(new Stop({ status: 'cancelled' }));
    log.load(Strings.parse(lines));
  }
  return { verdict, logLength: verdict === 'lingering' ? Number(values[0]) : 0 };
}
