// What a key has left of its limits, and how the whole service is doing.
import { MB } from '#base/disk';
import type { ApiKey, ChannelSettings, LiveConfig } from '#config';
import { type ChannelStatus, Me, roundUsd, type ServiceStatus } from '#protocol';
import { readChannels, readLoad, readRedisStatus, type Store } from '#store';
import type { Disk } from '#workspace';

interface Options {
  store: Store;
  config: LiveConfig;
  disk: Disk;
}

export async function describeCaller({ store, disk }: Options, key: ApiKey): Promise<Me> {
  const [load, held] = await Promise.all([
    readLoad(store, key.name),
    key.disk_mb === undefined ? undefined : disk.options.ledger.verify(key.name),
  ]);
  const used = new Map(Object.entries({ ...load, disk_mb: held && Math.ceil(held.sessions / MB) }));
  const me = Me.parse({ ...key, limits: key, remaining: {} });
  const remaining = Object.entries(me.limits).flatMap(([name, limit]) => {
    const amount = used.get(name);
    if (amount === undefined) return [];
    const left = Math.max(0, limit - amount);
    return [[name, name === 'usd_per_day' ? roundUsd(left) : left] as const];
  });
  return { ...me, remaining: Object.fromEntries(remaining) };
}

/** It answers while Redis is away too, since that is when an operator asks. */
export async function readStatus({ store, config, disk }: Options): Promise<ServiceStatus> {
  const { workers, jobs, channels, redis, providersDown: down } = await readRedisStatus(store);
  const { freeBytes, room } = disk.space();
  // Workers may have providers that this process was not given.
  const names = new Set([...Object.keys(config.settings().providers), ...(down ?? [])]);
  return {
    workers,
    jobs,
    providers: down && [...names].toSorted().map((name) => ({ name, down: down.includes(name) })),
    channels: channels && addUnheld(channels, config),
    redis,
    disk: { free_mb: Math.floor(freeBytes / MB), min_free_mb: disk.options.floorMb, low: room < 0 },
    config_error: config.problem() ?? null,
  };
}

/** Adds the channels of this process's config that no worker has told of. */
function addUnheld(reported: ChannelStatus[], config: LiveConfig): ChannelStatus[] {
  const stopped = { state: 'stopped', worker: null, problem: 'No worker runs it.' } as const;
  const unheld = Object.entries(config.settings().channels)
    .filter(([name]) => !reported.some((channel) => channel.name === name))
    .map(([name, { type, key }]) => ({ name, type, key, ...stopped }));
  return [...reported, ...unheld].toSorted((a, b) => a.name.localeCompare(b.name));
}

export type KeyChannel = Pick<ChannelStatus, 'name' | 'type' | 'state'> &
  Pick<ChannelSettings, 'model' | 'think'>;

/** Each field is chosen by name, because a channel's settings hold its token and its proxy's password. */
export async function describeChannels(
  { store, config }: Options,
  key: ApiKey,
): Promise<KeyChannel[]> {
  const own = Object.entries(config.settings().channels).filter(
    ([, channel]) => channel.key === key.name,
  );
  const names = own.map(([name]) => name);
  const reported = await readChannels(store, names);
  return own.map(([name, { type, model, think }]) => {
    const state = reported.find((channel) => channel.name === name)?.state ?? 'stopped';
    return { name, type, state, model, think };
  });
}
