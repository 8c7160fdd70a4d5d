import type { VNode } from 'preact';
import { type AgentDetails, type Approval, DEFAULT_AGENT, type ToolInfo } from '#protocol';
import { client } from '../lib/api.js';
import { formatNumber } from '../lib/format.js';
import { collect, useLoad } from '../lib/load.js';
import { route, setQuery } from '../lib/router.js';
import { Badge, Card, Facts, Loaded, Select, type Tone } from '../ui/index.js';
import { Listing } from './listing.js';
import { t } from './texts.js';

const APPROVAL_TONES: Record<Approval, Tone> = { allow: 'neutral', ask: 'warning', deny: 'danger' };

export function Agents(): VNode {
  const agents = useLoad((signal) => collect(client.agents({ signal })), []);
  const wanted = route.value.query.get('agent') ?? DEFAULT_AGENT;
  const names = agents.value?.map(({ name }) => name) ?? [];
  const chosen = names.find((name) => name === wanted) ?? names[0];
  return (
    <Loaded from={agents}>
      {() =>
        chosen !== undefined && (
          <>
            <label class="row">
              {t.agent}
              <Select
                value={chosen}
                options={names.map((name) => ({ value: name, label: name }))}
                onValue={(agent) => setQuery({ agent })}
              />
            </label>
            <Agent name={chosen} />
          </>
        )
      }
    </Loaded>
  );
}

function Agent({ name }: { name: string }): VNode {
  const details = useLoad((signal) => client.agent(name, { signal }), [name]);
  return (
    <Loaded from={details}>
      {(agent) => (
        <>
          <Overview agent={agent} />
          <Listing
            title={t.mcp}
            empty={t.noMcp}
            rows={agent.mcp_servers}
            columns={[
              { header: t.name, cell: (server) => server.name },
              { header: t.tools, cell: ({ tool_prefix }) => <code>{tool_prefix}*</code> },
              { header: t.transport, cell: ({ transport }) => transport, secondary: true },
              { header: t.scope, cell: ({ scope }) => t.scopes[scope], secondary: true },
              {
                header: t.approval,
                cell: ({ approval }) => approvalBadge(approval),
                numeric: true,
              },
            ]}
          />
          <Listing
            title={t.tools}
            empty={t.noTools}
            rows={agent.tools}
            columns={[
              { header: t.name, cell: toolCell },
              {
                header: t.approval,
                cell: ({ approval }) => approvalBadge(approval),
                numeric: true,
              },
            ]}
          />
        </>
      )}
    </Loaded>
  );
}

function Overview({ agent }: { agent: AgentDetails }): VNode {
  const rules = Object.entries(agent.approvals).map(([rule, approval]) => (
    <div key={rule} class="settings-rule">
      <code>{rule}</code> {approvalBadge(approval)}
    </div>
  ));
  return (
    <div class="settings-overview">
      <Card title={agent.name}>
        <Facts
          facts={[
            [t.description, agent.description],
            [t.model, agent.model ?? t.routed],
            [t.escalate, agent.escalate.join(', ')],
            [t.network, agent.network.join(', ') || t.noNetwork],
            rules.length > 0 && [t.rules, rules],
          ]}
        />
      </Card>
      <Card title={t.limits}>
        <Facts
          facts={Object.entries(agent.limits).map(([name, limit]) => [name, formatNumber(limit)])}
        />
      </Card>
    </div>
  );
}

function toolCell({ name, description, source }: ToolInfo): VNode {
  return (
    <div class="settings-tool">
      <span>
        <code>{name}</code> {source === 'folder' && <Badge tone="info">{t.folderTool}</Badge>}
      </span>
      <span class="muted plain-text">{description}</span>
    </div>
  );
}

function approvalBadge(approval: Approval): VNode {
  return <Badge tone={APPROVAL_TONES[approval]}>{t.approvals[approval]}</Badge>;
}
