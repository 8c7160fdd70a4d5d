import { randomUUID } from 'node:crypto';
import { type DailyUsage, EVERY_KEY, Refusal, roundUsd, type Usage } from '#protocol';
import { listOwners } from './owners.js';
import type { ScriptArgs } from './scripts.js';
import type { Store } from './store.js';

export const DAY_MS = 86_400_000;

export type Spending = ScriptArgs<'spend'>['spent'][number];

/** One model call's cost as usage.lua takes it. The name is encoded, since cjson refuses some text. */
export function spending(model: string, usage: Usage, jobs = 0): Spending {
  const name = encodeURIComponent(model.toWellFormed());
  return { ...usage, model: name, jobs, usd: usage.usd ?? undefined };
}

/** Counts the cost of a model call that is in no job's log, such as a distillation's. */
export async function recordUsage(
  store: Store,
  { key, session }: { key: string; session: string },
  model: string,
  usage: Usage,
): Promise<void> {
  await store.call('spend', { key, session, id: randomUUID(), spent: [spending(model, usage)] });
}

/** Newest day first, and then by key and model. Days count from 1970, in UTC. */
export async function readUsage(
  store: Store,
  key: string,
  first: number,
  last: number,
): Promise<DailyUsage[]> {
  if (key !== EVERY_KEY) return readUsageOfKey(store, key, first, last);
  const rows: DailyUsage[] = [];
  // Each key has a script of its own, so that Redis serves others in between.
  for (const owner of await listOwners(store, key)) {
    for (const row of await readUsageOfKey(store, owner, first, last))
      rows.push({ ...row, key: owner });
  }
  return rows.toSorted((a, b) => b.day.localeCompare(a.day));
}

async function readUsageOfKey(
  store: Store,
  key: string,
  first: number,
  last: number,
): Promise<DailyUsage[]> {
  const { days } = await store.call('read-usage', { key, first, last });
  return days.flatMap((fields, index) => {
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
