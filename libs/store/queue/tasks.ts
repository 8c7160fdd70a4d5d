import { removeTree } from '#base/disk';
import { failure } from '#protocol';
import { jobFolder } from '../folders.js';
import { expireAction } from '../jobs/actions.js';
import { keys } from '../keys.js';
import { archiveLog } from '../log/archive.js';
import { queueDistillation } from '../sessions/distillations.js';
import { removePatches } from '../sessions/patches.js';
import { eraseSession } from '../sessions/sessions.js';
import type { Store } from '../store.js';
import { queueWebhook } from './webhooks.js';

const QUEUE_TIMEOUT = JSON.stringify(
  failure('queue_timeout', 'No worker started the job in time (limits.queue_seconds).', true),
);

/**
 * Runs one task of the set `keys.due`, which is written `kind:subject:details…`. A task is safe to
 * repeat, and stays due until its last step removes it.
 */
export async function runTask(store: Store, task: string): Promise<unknown> {
  const [kind, subject = '', detail = '', place] = task.split(':');
  switch (kind) {
    case 'enqueue':
      return enqueue(store, subject, Number(detail), place === 'front');
    case 'overdue':
      return store.call('overdue', { job: subject, outcome: QUEUE_TIMEOUT });
    case 'lapse':
      return expireAction(store, subject, detail);
    case 'end':
      return store.endStoppedJob?.(store, subject);
    case 'archive':
      return archiveLog(store, subject);
    case 'forget':
      return forget(store, subject);
    case 'idle':
      return store.call('expire-session', { session: subject });
    case 'distill':
      await queueDistillation(store, subject, detail === 'asked');
      return store.redis.zrem(keys.due, task);
    case 'hook':
      return queueWebhook(store, subject, Number(detail));
    case 'erase':
      return eraseSession(store, subject);
    default:
      throw new Error('This version does not know the task.');
  }
}

/** This task stays due until the job is claimed. BullMQ drops the repeats, since they have one id. */
async function enqueue(store: Store, job: string, run: number, inFront: boolean): Promise<void> {
  await store.queues.jobs.add(
    'run',
    { job, run },
    {
      jobId: `${job}.${run}`,
      lifo: inFront,
      // A turn that throws has not ended its job, so the job must come back.
      attempts: 1e6,
      backoff: { type: 'fixed', delay: 1000 },
      stackTraceLimit: 0,
      removeOnComplete: true,
      removeOnFail: true,
    },
  );
}

async function forget(store: Store, job: string): Promise<void> {
  await removePatches(store, job);
  const { verdict } = await store.call('forget', { job });
  if (verdict === 'live') return;
  await removeTree(jobFolder(store.dataFolder, job));
  await store.redis.zrem(keys.due, `forget:${job}`);
}
