import { z } from 'zod';
import { orUnavailable } from './connection/outage.js';
import { keys } from './keys.js';
import { lowOnRedisMemory } from './memory.js';
import type { Store } from './store.js';

/** A pass stands in for a key: a browser's login, or a link that gives one. */
export interface PassId {
  kind: 'login' | 'link';
  digest: string;
}

/** `source` names the key's secret that the pass came from. */
const Pass = z.object({ key: z.string(), seal: z.string(), source: z.string() });
export type Pass = z.infer<typeof Pass>;

export interface Passes {
  /** If the key has `limit` passes of this kind already, its oldest ends. */
  save(id: PassId, pass: Pass, terms: { seconds: number; limit: number }): Promise<void>;
  find(id: PassId): Promise<Pass | undefined>;
  /** Ends a pass. Of several callers, only one is given it. */
  take(id: PassId): Promise<Pass | undefined>;
}

export function openPasses(store: Store): Passes {
  return {
    async save(id, pass, terms) {
      const { verdict } = await store.call('save-pass', { ...id, ...pass, ...terms });
      if (verdict === 'no_memory') throw lowOnRedisMemory();
    },
    async find({ kind, digest }) {
      const fields = await store.redis.hgetall(keys.pass(kind, digest)).catch(orUnavailable);
      return Pass.safeParse(fields).data;
    },
    take: async (id) => Pass.safeParse(await store.call('take-pass', id)).data,
  };
}

/** The secrets that passes have come from, each with its key. */
export async function listPassSources(store: Store): Promise<Omit<Pass, 'seal'>[]> {
  const sources = await store.redis.hgetall(keys.passSources).catch(orUnavailable);
  return Object.entries(sources).map(([source, key]) => ({ key, source }));
}

export async function endPasses(store: Store, key: string, source: string): Promise<void> {
  await store.call('end-passes', { key, source });
}
