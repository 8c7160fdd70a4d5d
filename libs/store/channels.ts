// A channel's lease, and the journal that only its holder can write.
import { randomUUID } from 'node:crypto';
import { parseJson } from '#base';
import { ChannelStatus } from '#protocol';
import { orUnavailable } from './connection/outage.js';
import { keys } from './keys.js';
import { lowOnRedisMemory } from './memory.js';
import type { ScriptArgs } from './scripts.js';
import type { Store } from './store.js';

export class LeaseLostError extends Error {
  constructor() {
    super('Another worker has taken the channel over.');
  }
}

/** A channel's name, and what tells one spell of holding its lease from all others. */
export type LeaseHolder = ScriptArgs<'write-channel'>;

/** For one spell of holding a channel. The next spell needs a new one, so that this one is fenced off. */
export class ChannelLease {
  readonly holder: LeaseHolder;

  constructor(
    private readonly store: Store,
    private readonly terms: { name: string; key: string; leaseMs: number },
  ) {
    this.holder = { name: terms.name, owner: randomUUID() };
  }

  /** Gives false if the channel is another's. lua/hold-channel.lua explains the wishes. */
  async hold(wish: ScriptArgs<'hold-channel'>['wish'], status: ChannelStatus): Promise<boolean> {
    const args = { ...this.holder, lease_ms: this.terms.leaseMs, wish };
    const { verdict } = await this.store.call('hold-channel', args, JSON.stringify(status));
    return verdict === 'done';
  }

  read(): Promise<Record<string, string>> {
    return this.store.redis.hgetall(keys.channelJournal(this.terms.name)).catch(orUnavailable);
  }

  async write(changes: Record<string, string | null>): Promise<void> {
    const { store, holder } = this;
    const texts = Object.entries(changes).flatMap(([field, value]) => [field, value ?? '']);
    const { verdict } = await store.durably(() => store.call('write-channel', holder, ...texts));
    if (verdict === 'fenced') throw new LeaseLostError();
  }

  async requireRoom(bytes: number): Promise<void> {
    const { verdict } = await this.store.call('admit-messages', { key: this.terms.key, bytes });
    if (verdict === 'no_memory') throw lowOnRedisMemory();
  }
}

/** What workers have lately said of the channels with these names. */
export async function readChannels({ redis }: Store, names: string[]): Promise<ChannelStatus[]> {
  const texts = await Promise.all(
    names.map((name) => redis.hget(keys.channel(name), 'status').catch(orUnavailable)),
  );
  return texts.flatMap((text) => ChannelStatus.safeParse(parseJson(text ?? '')).data ?? []);
}
