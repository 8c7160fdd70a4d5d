import './jobs.css';
import type { VNode } from 'preact';
import { oneLine } from '#base';
import { hasEnded, type Job } from '#protocol';
import { clientFor, isLocal } from '../lib/auth.js';
import { formatUsd } from '../lib/format.js';
import { type Loading, useLoad } from '../lib/load.js';
import { href, type PageProps, route } from '../lib/router.js';
import { Output } from '../run/text.js';
import { nameFailure } from '../run/texts.js';
import {
  CopyButton,
  Fold,
  Loaded,
  Notice,
  Page,
  StatusBadge,
  type Tab,
  Tabs,
  Time,
} from '../ui/index.js';
import { JobActions } from './job-actions.js';
import { JobFacts } from './job-facts.js';
import { EventsTab, PatchTab, RequestTab, ResultTab } from './job-tabs.js';
import { Duration, jobHref } from './parts.js';
import { t } from './texts.js';
import { TimelineView } from './timeline-view.js';
import type { TimelineState } from './timeline.js';
import { useJobList } from './use-job-list.js';
import { useJob } from './use-job.js';

const TITLE_CHARS = 120;

export function JobPage({ params: { id = '' } }: PageProps): VNode {
  return <LoadedJob key={id} id={id} />;
}

function LoadedJob({ id }: { id: string }): VNode {
  const { job: loading, timeline } = useJob(id, route.value.query.get('key'));
  const job = loading.value;
  return (
    <Page
      title={job ? oneLine(job.prompt, TITLE_CHARS) : id}
      parent={{ label: t.list.title, href: href('/jobs') }}
      summary={job && <Summary job={job} />}
      actions={job && <JobActions job={job} />}
    >
      <Loaded from={loading}>{(loaded) => <Body job={loaded} timeline={timeline} />}</Loaded>
    </Page>
  );
}

function Summary({ job }: { job: Job }): VNode {
  return (
    <>
      <span role="status">
        <StatusBadge status={job.status} />
      </span>
      <span class="small-text">
        <Time at={job.created_at} />
        {job.started_at && (
          <>
            {' · '}
            <Duration job={job} />
          </>
        )}
        {job.usage.usd !== null && ` · ${formatUsd(job.usage.usd)}`}
      </span>
      <span class="job-id">
        <code>{job.id}</code>
        <CopyButton text={job.id} label={t.job.copyId} />
      </span>
    </>
  );
}

function Body({ job, timeline }: { job: Job; timeline: Loading<TimelineState> }): VNode {
  const delegated = useJobList({ key: job.key, parent: job.id }).value;
  const hasPatch = useHasPatch(job);
  const offered = {
    timeline: true,
    result: Boolean(job.output) || job.result !== null,
    patch: hasPatch,
    request: true,
    events: true,
  };
  const names = (['timeline', 'result', 'patch', 'request', 'events'] as const).filter(
    (name) => offered[name],
  );
  const current = names.find((name) => name === route.value.query.get('tab')) ?? 'timeline';
  const counts: Partial<Record<string, number>> = {
    patch: job.changes?.length,
    events: timeline.value?.events.length,
  };
  const tabs = names.map((name): Tab => ({
    label: t.tabs[name],
    href: jobHref(job, name === 'timeline' ? {} : { tab: name }),
    isCurrent: name === current,
    count: counts[name],
  }));
  return (
    <>
      <Cause job={job} />
      <div class="job-body">
        <div class="stack">
          <Tabs label={t.job.views} tabs={tabs} />
          {current === 'timeline' && <Prompt text={job.prompt} />}
          {current === 'timeline' && (
            <Loaded from={timeline}>
              {(state) => <TimelineView job={job} state={state} delegated={delegated ?? []} />}
            </Loaded>
          )}
          {current === 'result' && <ResultTab job={job} />}
          {current === 'patch' && <PatchTab job={job} />}
          {current === 'request' && <RequestTab job={job} />}
          {current === 'events' && (
            <Loaded from={timeline}>
              {({ events }) => <EventsTab job={job} events={events} />}
            </Loaded>
          )}
        </div>
        <JobFacts job={job} />
      </div>
    </>
  );
}

/** A live job has no `changes` yet, so only its request tells whether it tracks them. */
function useHasPatch({ id, key, status, changes }: Job): boolean {
  const tracks = useLoad(
    async (signal) => {
      if (hasEnded(status) || isLocal()) return false;
      const { track_changes, repo, files } = await clientFor(key).jobs.request(id, { signal });
      return Boolean(track_changes ?? (repo !== undefined || files.length > 0));
    },
    [id],
  );
  return hasEnded(status) ? changes !== null && !isLocal() : tracks.value === true;
}

/** The whole prompt, if the title has only its beginning. */
function Prompt({ text }: { text: string }): VNode | null {
  if (text.trim() === oneLine(text, TITLE_CHARS)) return null;
  return (
    <Fold class="panel" summary={t.job.wholePrompt}>
      <Output text={text} />
    </Fold>
  );
}

/** Why a job failed, and what it left unread. */
function Cause({ job: { error, last_check, unread_messages } }: { job: Job }): VNode {
  return (
    <>
      {error && (
        <Notice tone="danger" title={nameFailure(error.code)}>
          <div class="stack">
            <p class="plain-text">
              {error.message} {error.retryable && t.job.retryable}
            </p>
            {error.code === 'check_failed' && last_check?.output && (
              <div class="panel">
                <Output text={last_check.output} isLive />
              </div>
            )}
          </div>
        </Notice>
      )}
      {unread_messages.length > 0 && (
        <Notice tone="warning" title={t.job.unread}>
          {unread_messages.map(({ text }) => (
            <p class="plain-text">{text}</p>
          ))}
        </Notice>
      )}
    </>
  );
}
