import './keys.css';
import { ChartColumn, KeyRound, ListChecks, Plus, ShieldOff } from 'lucide-preact';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { CreatedKey, Key, Me } from '#protocol';
import { client } from '../lib/api.js';
import { me } from '../lib/auth.js';
import { type Pages, useLoad, usePages, useTask } from '../lib/load.js';
import { href, navigate, route } from '../lib/router.js';
import {
  Badge,
  Button,
  Card,
  confirm,
  Empty,
  Facts,
  Loaded,
  LoadMore,
  Menu,
  Page,
  Table,
  Tabs,
  Time,
  toast,
} from '../ui/index.js';
import { Meter } from '../ui/meter.js';
import { NewKey, NewSecret } from './new-key.js';
import { findRole, formatLimit, listLimits } from './rights.js';
import { t } from './texts.js';

export function KeysPage(): VNode {
  const own = useLoad((signal) => client.me({ signal }), []);
  return (
    <Page title={t.keys}>
      <Loaded from={own}>{(key) => <OwnKey own={key} />}</Loaded>
      {me().manage && <AllKeys />}
    </Page>
  );
}

function OwnKey({ own }: { own: Me }): VNode {
  const role = findRole(own);
  return (
    <Card title={t.yourKey}>
      <Facts
        facts={[
          [t.name, own.name],
          [t.rights, `${t.roles[role]}. ${t.roleHints[role]}`],
          [t.agents, own.agents?.join(', ') ?? t.any],
          [t.models, own.models?.join(', ') ?? t.any],
        ]}
      />
      <hr />
      <div class="key-meters">
        {listLimits(own.limits).map(({ name, limit }) => {
          const used = limit - (own.remaining[name] ?? limit);
          const text = t.usedOf(formatLimit(name, used), formatLimit(name, limit));
          return <Meter key={name} label={t.limit[name]} {...{ text, used, limit }} />;
        })}
      </div>
    </Card>
  );
}

function AllKeys(): VNode {
  const revoked = route.value.query.get('tab') === 'revoked';
  const pages = usePages(
    (page) => client.keys.list({ ...page, revoked }),
    ({ name }) => name,
    [revoked],
  );
  const [isCreating, setCreating] = useState(false);
  const [created, setCreated] = useState<CreatedKey>();
  function showSecret(key: CreatedKey): void {
    setCreating(false);
    setCreated(key);
    pages.reload();
  }
  return (
    <section class="stack">
      <div class="card-head">
        <h2>{t.allKeys}</h2>
        <Button variant="primary" icon={Plus} onClick={() => setCreating(true)}>
          {t.newKey}
        </Button>
      </div>
      <Tabs
        label={t.views}
        tabs={[
          { label: t.active, href: href('/keys'), isCurrent: !revoked },
          { label: t.revokedKeys, href: href('/keys', { tab: 'revoked' }), isCurrent: revoked },
        ]}
      />
      <Loaded from={pages}>
        {(keys) =>
          keys.length === 0 ? (
            <Empty icon={KeyRound} title={t.noneRevoked} />
          ) : (
            <KeyTable keys={keys} revoked={revoked} update={pages.update} />
          )
        }
      </Loaded>
      <LoadMore pages={pages} />
      {isCreating && <NewKey onCreated={showSecret} onClose={() => setCreating(false)} />}
      {created && <NewSecret created={created} onClose={() => setCreated(undefined)} />}
    </section>
  );
}

function KeyTable(props: { keys: Key[]; revoked: boolean; update: Pages<Key>['update'] }): VNode {
  const { keys, revoked, update } = props;
  const revocation = useTask(async (name: string) => {
    const text = name === me().name ? `${t.revokeText} ${t.revokeOwn}` : t.revokeText;
    if (!(await confirm({ title: t.revokeTitle(name), text, action: t.revoke }))) return;
    await client.keys.revoke(name);
    toast(t.revoked(name));
    update((all) => all.filter((key) => key.name !== name));
  });
  const menu = ({ name }: Key): VNode => (
    <Menu
      small
      label={t.actionsFor(name)}
      items={[
        {
          label: t.seeJobs,
          icon: ListChecks,
          onSelect: () => navigate(href('/jobs', { key: name })),
        },
        {
          label: t.seeUsage,
          icon: ChartColumn,
          onSelect: () => navigate(href('/usage', { key: name })),
        },
        !revoked && {
          label: t.revoke,
          icon: ShieldOff,
          danger: true,
          onSelect: () => revocation.run(name),
        },
      ]}
    />
  );
  return (
    <Table
      label={t.allKeys}
      rows={keys}
      idOf={({ name }) => name}
      columns={[
        {
          header: t.name,
          cell: ({ name }) => (
            <span class="nowrap">
              <strong>{name}</strong> {name === me().name && <Badge tone="info">{t.you}</Badge>}
            </span>
          ),
        },
        { header: t.rights, cell: (key) => t.roles[findRole(key)] },
        {
          header: t.limits,
          cell: limitsCell,
          secondary: true,
        },
        revoked
          ? {
              header: t.revokedAt,
              cell: (key) => <Act at={key.revoked_at} by={key.revoked_by} />,
              secondary: true,
            }
          : {
              header: t.made,
              cell: (key) => <Act at={key.created_at} by={key.created_by} />,
              secondary: true,
            },
        { header: t.actions, cell: menu, numeric: true, unlabelled: true },
      ]}
    />
  );
}

function limitsCell(key: Key): VNode {
  const limits = [
    [t.agents, key.agents?.join(', ')],
    [t.models, key.models?.join(', ')],
    ...listLimits(key).map(({ name, limit }) => [t.limit[name], formatLimit(name, limit)]),
  ];
  return (
    <div class="key-summary">
      {limits.map(
        ([label, value]) =>
          value && (
            <span key={label}>
              <span class="muted">{label}</span> {value}
            </span>
          ),
      )}
    </div>
  );
}

function Act({ at, by }: { at: string | null; by: string | null }): VNode {
  return (
    <span class="nowrap">
      {at ? <Time at={at} /> : t.inConfig} {by && <span class="muted">{t.by(by)}</span>}
    </span>
  );
}
