import { randomUUID } from 'node:crypto';
import { closeOpenCalls } from '#agent';
import type { Job, Outcome } from '#protocol';
import { rememberRun } from '#runtime';
import { usageOfChildren } from './children.js';
import { type Hold, withHold } from './hold.js';
import { describeJob, progressOf } from './record.js';
import type { Store } from './store.js';

const SEIZE_AGAIN_MS = 4000;

/**
 * Fixes the outcome first, so that whoever repeats the steps after it ends the job the same way.
 * False if the job is no longer ours.
 */
export async function endJob(store: Store, hold: Hold, proposed: Outcome): Promise<boolean> {
  const { claim, record, input, log } = hold;
  closeOpenCalls(log, await usageOfChildren(store, hold));
  const outcome = await log.decide(proposed);
  if (!outcome) return false;
  const [changes = null] = await Promise.all([
    store.keepChanges?.({ id: claim.job, log, folders: hold.folders }),
    rememberRun({ id: claim.job, input }, log, hold.folders),
  ]);
  await log.flush();

  const at = new Date().toISOString();
  const job: Job = {
    ...describeJob(claim.job, { ...record, progress: progressOf(log.state) }, input, []),
    status: outcome.status,
    output: outcome.status === 'completed' ? (log.state.answer ?? null) : null,
    result: outcome.status === 'completed' ? (outcome.result ?? null) : null,
    changes,
    error: outcome.status === 'failed' ? outcome.error : null,
    ended_at: at,
  };
  const { verdict } = await store.call(
    'end',
    {
      job: job.id,
      owner: claim.owner,
      status: job.status,
      retention_ms: store.retentionSeconds * 1000,
    },
    JSON.stringify({ type: `job.${job.status}`, data: job, at }),
  );
  if (verdict === 'fenced') {
    log.lost = true;
    return false;
  }
  store.logger.info(
    { job: job.id, key: job.key, status: job.status, code: job.error?.code, steps: job.steps },
    'job ended',
  );
  store.metrics.jobs.inc({ status: job.status });
  if (job.started_at)
    store.metrics.jobDuration.observe((Date.parse(at) - Date.parse(job.started_at)) / 1000);
  return true;
}

/** Ends a job that was stopped while it was queued or waiting. Any process can do that. */
export async function endIdleJob(store: Store, job: string): Promise<void> {
  const claim = { job, owner: randomUUID(), stop: new AbortController() };
  const args = { job, owner: claim.owner, has_sandbox: store.keepChanges !== undefined };
  const { verdict, values } = await store.call('seize', args);
  if (verdict !== 'granted') return;
  // Working out a large diff outlasts the time for which one seizure keeps sweepers off.
  const renewal = setInterval(
    () => void store.call('seize', args).catch(() => undefined),
    SEIZE_AGAIN_MS,
  );
  try {
    await withHold(store, claim, values, async (hold) => {
      await endJob(store, hold, hold.outcome ?? { status: 'cancelled' });
    });
  } finally {
    clearInterval(renewal);
  }
}
