// The requests of a key that were refused a moment ago, for clients that retry with no idempotency key.
import { orUnavailable } from './connection/outage.js';
import { keys } from './keys.js';
import type { Store } from './store.js';

const MAX_KEPT = 10_000;
const LIFE_SECONDS = 120;

export async function noteRefusal({ redis }: Store, key: string, tag: string): Promise<void> {
  const list = keys.refused(key);
  await redis
    .multi()
    .lpush(list, tag)
    .ltrim(list, 0, MAX_KEPT - 1)
    .expire(list, LIFE_SECONDS)
    .exec();
}

export async function takeRefusal({ redis }: Store, key: string, tag: string): Promise<boolean> {
  return (await redis.lrem(keys.refused(key), 1, tag).catch(orUnavailable)) > 0;
}
