import './sessions.css';
import { LoaderCircle } from 'lucide-preact';
import type { VNode } from 'preact';
import { EVERY_KEY, type Session, totalTokens } from '#protocol';
import { sessionHref } from '../jobs/parts.js';
import { formatCompact, formatUsd } from '../lib/format.js';
import { Badge, Table, Time } from '../ui/index.js';
import { t } from './texts.js';

interface SessionTableProps {
  label: string;
  sessions: Session[];
  /** The key that they were listed for. */
  owner: string;
}

export function SessionTable({ label, sessions, owner }: SessionTableProps): VNode {
  return (
    <Table
      label={label}
      rows={sessions}
      idOf={({ id }) => id}
      columns={[
        {
          header: t.name,
          cell: (session) => (
            <div class="cell-line">
              <a class="row-link truncate" href={sessionHref(session.name, session.key ?? owner)}>
                {session.title ?? session.name}
              </a>
              {session.active_job && (
                <Badge tone="info" icon={LoaderCircle}>
                  {t.busy}
                </Badge>
              )}
            </div>
          ),
        },
        owner === EVERY_KEY && {
          header: t.key,
          cell: ({ key }) => <span class="nowrap">{key}</span>,
          secondary: true,
        },
        {
          header: t.tokens,
          cell: ({ usage }) => (usage ? formatCompact(totalTokens(usage)) : '–'),
          numeric: true,
        },
        { header: t.cost, cell: ({ usage }) => formatUsd(usage?.usd ?? null), numeric: true },
        {
          header: t.used,
          cell: ({ used_at }) => <Time at={used_at} />,
          numeric: true,
          secondary: true,
        },
      ]}
    />
  );
}
