import './settings.css';
import type { VNode } from 'preact';
import type { ShownConfig } from '#protocol';
import { client } from '../lib/api.js';
import { isLocal, me } from '../lib/auth.js';
import { formatCompact, formatNumber } from '../lib/format.js';
import { useLoad } from '../lib/load.js';
import { href, route } from '../lib/router.js';
import { Card, Facts, Loaded, Page, Tabs } from '../ui/index.js';
import { Agents } from './agents.js';
import { Listing } from './listing.js';
import { t } from './texts.js';

const TABS = ['agents', 'models', 'general'] as const;
const NONE = '–';

export function SettingsPage(): VNode {
  const readsConfig = me().admin || isLocal();
  const tab =
    (readsConfig && TABS.find((name) => name === route.value.query.get('tab'))) || 'agents';
  return (
    <Page title={t.settings} summary={readsConfig && t.readOnly}>
      {readsConfig && (
        <Tabs
          label={t.views}
          tabs={TABS.map((name) => ({
            label: t.tabs[name],
            href: href('/settings', { tab: name }),
            isCurrent: name === tab,
          }))}
        />
      )}
      {tab === 'agents' ? <Agents /> : <Config view={tab === 'models' ? Models : General} />}
    </Page>
  );
}

function Config({ view: View }: { view: (config: ShownConfig) => VNode }): VNode {
  const config = useLoad((signal) => client.config({ signal }), []);
  return <Loaded from={config}>{(shown) => <View {...shown} />}</Loaded>;
}

function General({ settings }: ShownConfig): VNode {
  return (
    <Card>
      <Facts
        facts={Object.entries(settings).map(([name, value]) => [name, <code>{`${value}`}</code>])}
      />
    </Card>
  );
}

function Models({ providers, models }: ShownConfig): VNode {
  return (
    <>
      <Listing
        title={t.providers}
        empty={t.noProviders}
        rows={providers}
        columns={[
          { header: t.name, cell: ({ name }) => <strong>{name}</strong> },
          { header: t.address, cell: ({ origin }) => <code class="plain-text">{origin}</code> },
          { header: t.protocol, cell: ({ api }) => api, secondary: true },
          { header: t.key, cell: ({ has_key }) => (has_key ? t.hasKey : NONE) },
          {
            header: t.atOnce,
            cell: ({ max_concurrent }) => max_concurrent ?? NONE,
            numeric: true,
            secondary: true,
          },
        ]}
      />
      <Listing
        title={t.models}
        empty={t.noModels}
        rows={models}
        columns={[
          { header: t.name, cell: ({ name }) => <strong class="plain-text">{name}</strong> },
          { header: t.provider, cell: ({ provider }) => provider },
          { header: t.id, cell: ({ id }) => <code>{id}</code>, secondary: true },
          {
            header: t.fallback,
            cell: ({ fallback }) => fallback.join(', ') || NONE,
            secondary: true,
          },
          {
            header: t.window,
            cell: ({ context_tokens: size }) => (size ? formatCompact(size) : NONE),
            numeric: true,
            secondary: true,
          },
          {
            header: t.price,
            cell: ({ price }) =>
              price ? `${formatNumber(price.input)} / ${formatNumber(price.output)}` : NONE,
            numeric: true,
          },
        ]}
      />
    </>
  );
}
