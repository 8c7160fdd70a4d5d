import { randomUUID } from 'node:crypto';
import type { ApiKey } from '#config';
import { type DailyUsage, Refusal, roundUsd, type Usage } from '#protocol';
import { z } from 'zod';
import { Hash } from './scripts.js';
import type { Store } from './store.js';

export const DAY_MS = 86_400_000;

/** One model call's cost as usage.lua takes it. A name must be safe for cjson. */
export function spending(model: string, usage: Usage, jobs = 0): object {
  return {
    model: encodeURIComponent(model.toWellFormed()),
    jobs,
    ...usage,
    usd: usage.usd ?? undefined,
  };
}

/** For what no job's log holds. */
export async function recordUsage(
  store: Store,
  key: string,
  model: string,
  usage: Usage,
): Promise<void> {
  await store.call('spend', { key, id: randomUUID(), spent: [spending(model, usage)] });
}

/** Newest day first. Days count from 1970, in UTC. */
export async function readUsage(
  store: Store,
  key: string,
  first: number,
  last: number,
): Promise<DailyUsage[]> {
  const { values } = await store.call('read-usage', { key, first, last });
  return z
    .array(Hash)
    .parse(values[0])
    .flatMap((fields, index) => {
      const models = Object.keys(fields).flatMap((field) => /^\w+:(.*)/.exec(field)?.[1] ?? []);
      return [...new Set(models)].toSorted().map((model): DailyUsage => {
        const count = (name: string): number => Number(fields[`${name}:${model}`] ?? 0);
        return {
          day: new Date((last - index) * DAY_MS).toISOString().slice(0, 10),
          model: decodeURIComponent(model),
          jobs: count('jobs'),
          input_tokens: count('input_tokens'),
          cached_input_tokens: count('cached_input_tokens'),
          output_tokens: count('output_tokens'),
          usd: count('unpriced') > 0 ? null : roundUsd(count('usd')),
        };
      });
    });
}

export function spentCap(): Refusal {
  const message =
    "This key's daily cap is spent (tokens_per_day or usd_per_day). It renews at 00:00 UTC.";
  return new Refusal('quota_exceeded', message).retryIn(DAY_MS - (Date.now() % DAY_MS));
}

export async function countRequest(
  store: Store,
  { name, requestsPerMinute }: ApiKey,
): Promise<void> {
  if (requestsPerMinute === undefined) return;
  const { verdict, values } = await store.call('count-request', {
    key: name,
    limit: requestsPerMinute,
    id: randomUUID(),
  });
  if (verdict !== 'limited') return;
  const message = `This key may make ${requestsPerMinute} requests a minute (requests_per_minute).`;
  throw new Refusal('rate_limited', message).retryIn(Number(values[0]));
}
