import './status.css';
import type { ComponentChildren, VNode } from 'preact';
import type { ServiceStatus } from '#protocol';
import { client } from '../lib/api.js';
import { formatBytes, formatNumber } from '../lib/format.js';
import { useLoad } from '../lib/load.js';
import { useRefreshEvery } from '../lib/refresh.js';
import { Badge, Card, Facts, Loaded, Notice, Page } from '../ui/index.js';
import { Meter, Stat } from '../ui/meter.js';
import { t } from './texts.js';

const REFRESH_MS = 5000;
const LIVE_STATUSES = ['queued', 'running', 'waiting'] as const;

const formatMb = (megabytes: number): string => formatBytes(megabytes * 1024 ** 2);

export function StatusPage(): VNode {
  const loading = useLoad((signal) => client.status({ signal }), []);
  useRefreshEvery(loading, REFRESH_MS);
  return (
    <Page title={t.status}>
      <Loaded from={loading}>
        {(status) => (
          <>
            {loading.error === undefined && <Problems status={status} />}
            <Counts status={status} />
            <Parts status={status} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Problems({ status }: { status: ServiceStatus }): VNode {
  const { workers, providers, channels, redis, disk, config_error } = status;
  const faults = [
    !redis.ready && t.noRedis,
    workers?.length === 0 && t.noWorkers,
    disk.low && t.lowDisk,
    ...(providers ?? []).map(({ name, down }) => down && t.providerDown(name)),
    ...(channels ?? []).map(
      ({ name, problem }) => problem !== null && t.channelDown(name, problem),
    ),
  ].filter((fault) => fault !== false);
  return (
    <>
      {faults.length === 0 && !config_error && <Notice tone="success">{t.allWell}</Notice>}
      {faults.map((fault) => (
        <Notice key={fault} tone="danger">
          {fault}
        </Notice>
      ))}
      {config_error && (
        <Notice tone="warning" title={t.configError}>
          {config_error}
        </Notice>
      )}
      {redis.warnings.map((warning) => (
        <Notice key={warning} tone="warning">
          {warning}
        </Notice>
      ))}
    </>
  );
}

function Counts({ status: { jobs, workers } }: { status: ServiceStatus }): VNode {
  const slots = workers?.reduce((sum, worker) => sum + worker.slots, 0);
  const show = (count: number | undefined): string =>
    count === undefined ? '–' : formatNumber(count);
  return (
    <div class="stats">
      {LIVE_STATUSES.map((name) => (
        <Stat key={name} label={t.counts[name]} value={show(jobs?.[name])} />
      ))}
      <Stat label={t.slots} value={show(slots)} />
    </div>
  );
}

function Parts({ status }: { status: ServiceStatus }): VNode {
  const { workers, providers, channels, redis, disk } = status;
  const { used_mb: used, max_mb: limit } = redis;
  return (
    <div class="status-parts">
      <Card title={t.workers}>
        <NamedList items={workers}>
          {({ slots }) => <span class="muted">{t.slotCount(slots)}</span>}
        </NamedList>
      </Card>
      <Card title={t.providers}>
        <NamedList items={providers}>
          {({ down }) => <Badge tone={down ? 'danger' : 'success'}>{down ? t.down : t.up}</Badge>}
        </NamedList>
      </Card>
      {Boolean(channels?.length) && (
        <Card title={t.channels}>
          <NamedList items={channels}>
            {({ state }) => (
              <Badge tone={state === 'running' ? 'success' : 'danger'}>
                {t.channelStates[state]}
              </Badge>
            )}
          </NamedList>
        </Card>
      )}
      <Card
        title="Redis"
        actions={
          <Badge tone={redis.ready ? 'success' : 'danger'}>
            {redis.ready ? t.ready : t.notReady}
          </Badge>
        }
      >
        {used !== null && limit !== null ? (
          <Meter
            label={t.memory}
            text={t.usedOf(formatMb(used), formatMb(limit))}
            {...{ used, limit }}
          />
        ) : (
          <Facts facts={[used !== null && [t.memory, formatMb(used)]]} />
        )}
      </Card>
      <Card title={t.disk}>
        <Facts
          facts={[
            [t.free, formatMb(disk.free_mb)],
            disk.min_free_mb > 0 && [t.floor, formatMb(disk.min_free_mb)],
          ]}
        />
      </Card>
    </div>
  );
}

function NamedList<T extends { name: string }>(props: {
  items: T[] | null;
  children: (item: T) => ComponentChildren;
}): VNode {
  const { items, children } = props;
  if (!items?.length) return <p class="muted">{items ? t.none : t.unknown}</p>;
  return (
    <ul class="status-list">
      {items.map((item) => (
        <li key={item.name}>
          <code class="grow plain-text">{item.name}</code>
          {children(item)}
        </li>
      ))}
    </ul>
  );
}
