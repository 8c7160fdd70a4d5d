import { z } from 'zod';
import { errorMessage, parseJson, withTimeout } from '#base';
import { keys } from '../keys.js';
import { followEvents } from '../log/follow.js';
import type { Store } from '../store.js';
import { consumeChores, type StopChores } from './chores.js';

const AT_ONCE = 64;
/** Waits of 1, 2, 4… seconds and then of an hour come to a little over a day. */
const ATTEMPTS = 36;
const LONGEST_WAIT_MS = 3_600_000;
const backoff = (failures: number): number => Math.min(1000 * 2 ** (failures - 1), LONGEST_WAIT_MS);
const READ_MS = 60_000;
const DROPPED = 'a webhook was dropped';

const Target = z.object({ key: z.string(), url: z.string() });
const Hook = Target.extend({ job: z.string(), event: z.int() });

interface Delivery extends z.infer<typeof Target> {
  /** The same in every attempt. */
  id: string;
  body: string;
}

/** Resolves once the receiver has taken it, or with the reason why no attempt can succeed. */
export type Deliver = (delivery: Delivery, signal: AbortSignal) => Promise<string | undefined>;

/** Moves a delivery that a script has noted in `keys.hooks` into the queue. */
export async function queueWebhook(store: Store, job: string, event: number): Promise<void> {
  const name = `${job}:${event}`;
  const target = Target.safeParse(parseJson((await store.redis.hget(keys.hooks, name)) ?? '')).data;
  const options = { jobId: `${job}.${event}`, attempts: ATTEMPTS, backoff: { type: 'custom' } };
  if (target) await store.queues.webhooks.add('deliver', { ...target, job, event }, options);
  await store.redis.multi().hdel(keys.hooks, name).zrem(keys.due, `hook:${name}`).exec();
}

export function consumeWebhooks(store: Store, lockMs: number, deliver: Deliver): StopChores {
  const options = { queue: 'webhooks', concurrency: AT_ONCE, lockMs, backoff } as const;
  return consumeChores(store, options, async (data, signal, attempt) => {
    const { key, url, job, event } = Hook.parse(data);
    try {
      const body = await withTimeout(signal, READ_MS, (over) => readEvent(store, job, event, over));
      const cause =
        body === undefined
          ? 'its job has been deleted'
          : await deliver({ key, url, id: `${job}_${event}`, body }, signal);
      if (cause !== undefined) store.logger.warn({ job, event, cause }, DROPPED);
    } catch (error) {
      const message = attempt < ATTEMPTS ? 'a webhook failed, and will be tried again' : DROPPED;
      store.logger.warn({ job, event, attempt, cause: errorMessage(error) }, message);
      throw error;
    }
  });
}

/** Returns undefined if the job has been deleted. */
async function readEvent(
  store: Store,
  job: string,
  id: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  for await (const [frame] of followEvents(store, job, id - 1, signal)) return frame?.json;
  signal.throwIfAborted();
  return undefined;
}
