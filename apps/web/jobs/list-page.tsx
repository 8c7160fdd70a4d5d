import type { VNode } from 'preact';
import type { Job } from '#protocol';
import { clientFor, widestOwner } from '../lib/auth.js';
import { usePages } from '../lib/load.js';
import { useFeed } from '../lib/streams.js';
import { t } from '../shell/texts.js';
import { Loaded, LoadMore, Page, StatusBadge, Table, Time } from '../ui/index.js';

const idOf = ({ id }: Job): string => id;

export function JobsPage(): VNode {
  const jobs = usePages((page) => clientFor(widestOwner()).jobs.list(page), idOf, []);
  useFeed(jobs.reload);
  return (
    <Page title={t.nav.jobs}>
      <Loaded from={jobs}>
        {(rows) => (
          <Table
            label={t.nav.jobs}
            rows={rows}
            idOf={idOf}
            columns={[
              { header: t.nav.status, cell: (job) => <StatusBadge status={job.status} /> },
              { header: 'Prompt', cell: (job) => job.prompt },
              { header: 'Date', cell: (job) => <Time at={job.created_at} />, secondary: true },
            ]}
          />
        )}
      </Loaded>
      <LoadMore pages={jobs} />
    </Page>
  );
}
