import './jobs.css';
import { CheckCheck } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { oneLine } from '#base';
import type { Job } from '#protocol';
import { me } from '../lib/auth.js';
import { ApprovalCard } from '../run/approval-card.js';
import { Empty, Loaded, LoadMore, Notice, Page, Pending } from '../ui/index.js';
import { inbox, listApprovals, MAX_WAITING, type Waiting } from './inbox.js';
import { jobHref } from './parts.js';
import { t } from './texts.js';

const PROMPT_CHARS = 160;
const CARDS_AT_ONCE = 20;

export function InboxPage(): VNode {
  const waiting = inbox.value;
  useEffect(() => waiting?.reload(), []);
  return (
    <Page title={t.inbox.title} narrow>
      {waiting ? (
        <Loaded from={waiting}>
          {(value) => <Approvals {...value} onSettled={waiting.reload} />}
        </Loaded>
      ) : (
        <Pending />
      )}
    </Page>
  );
}

function Approvals({ jobs, isCut, onSettled }: Waiting & { onSettled: () => void }): VNode {
  const [count, setCount] = useState(CARDS_AT_ONCE);
  const approvals = jobs.flatMap((job) => listApprovals(job).map((action) => ({ job, action })));
  return (
    <>
      {isCut && <Notice tone="warning">{t.inbox.cut(MAX_WAITING)}</Notice>}
      {approvals.length === 0 && (
        <Empty icon={CheckCheck} title={t.inbox.none} text={t.inbox.noneHint} />
      )}
      {approvals.slice(0, count).map(({ job, action }) => (
        <ApprovalCard
          key={action.id}
          action={{ ...action, job: job.id }}
          owner={job.key}
          onSettled={onSettled}
        >
          <Source job={job} />
        </ApprovalCard>
      ))}
      <LoadMore
        pages={{
          hasMore: approvals.length > count,
          loadMore: () => setCount(count + CARDS_AT_ONCE),
        }}
      />
    </>
  );
}

function Source({ job }: { job: Job }): VNode {
  const { key, agent, parent } = job;
  return (
    <div class="approval-source">
      <a href={jobHref(job)}>{oneLine(job.prompt, PROMPT_CHARS)}</a>
      <p class="muted small-text">
        {key !== me().name && `${t.fields.key} ${key} · `}
        {t.fields.agent} {agent}
        {parent && ' · '}
        {parent && <a href={jobHref({ id: parent, key })}>{t.inbox.delegated}</a>}
      </p>
    </div>
  );
}
