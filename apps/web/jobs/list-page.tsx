import './jobs.css';
import { ArrowUp, CalendarClock, CornerDownRight, ListChecks, Plus, SearchX } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { oneLine } from '#base';
import { type Job, totalTokens } from '#protocol';
import { seesEveryKey } from '../lib/auth.js';
import { formatCompact, formatUsd } from '../lib/format.js';
import { href, route } from '../lib/router.js';
import {
  Button,
  Empty,
  LinkButton,
  Loaded,
  LoadMore,
  Page,
  StatusBadge,
  Time,
} from '../ui/index.js';
import { useVirtualRows } from '../ui/virtual.js';
import { Filters, readFilter } from './filters.js';
import { Duration, jobHref } from './parts.js';
import { t } from './texts.js';
import { type JobList, useJobList } from './use-job-list.js';

const ROW_PX = 44;
const PROMPT_CHARS = 200;
/** Below this, a new job would move the rows that the user is reading. */
const TOP_PX = 200;
/** The next page is fetched when the window is this many rows from the end. */
const AHEAD_ROWS = 40;

export function JobsPage(): VNode {
  const { query } = route.value;
  const list = useJobList(readFilter(query), () => scrollY > TOP_PX);
  const newJob = (
    <LinkButton variant="primary" icon={Plus} href={href('/jobs/new')}>
      {t.form.title}
    </LinkButton>
  );
  const empty =
    query.size > 0 ? (
      <Empty icon={SearchX} title={t.list.noMatch}>
        <LinkButton href={href('/jobs')}>{t.list.clearFilters}</LinkButton>
      </Empty>
    ) : (
      <Empty icon={ListChecks} title={t.list.none} text={t.list.noneHint} />
    );
  return (
    <Page title={t.list.title} actions={newJob}>
      <Filters />
      <Loaded from={list}>
        {(jobs) => (jobs.length > 0 ? <JobTable jobs={jobs} list={list} /> : empty)}
      </Loaded>
      <LoadMore pages={list} />
      {list.hasNewer && (
        <Button
          class="floating"
          variant="primary"
          icon={ArrowUp}
          onClick={() => {
            scrollTo(0, 0);
            list.reload();
          }}
        >
          {t.list.newer}
        </Button>
      )}
    </Page>
  );
}

function JobTable({ jobs, list }: { jobs: Job[]; list: JobList }): VNode {
  const { ref, drawn, measure, before, after } = useVirtualRows<HTMLTableSectionElement>(
    jobs.length,
    ROW_PX,
  );
  useEffect(() => {
    const below = (ref.current?.getBoundingClientRect().bottom ?? Infinity) - innerHeight;
    if (below < AHEAD_ROWS * ROW_PX && list.error === undefined) list.loadMore();
  });
  const showsKey = seesEveryKey();
  return (
    <div class="table-frame">
      <table
        class="table job-table"
        aria-label={t.list.title}
        aria-rowcount={list.hasMore ? -1 : jobs.length + 1}
      >
        <thead>
          <tr aria-rowindex={1}>
            <th class="job-status">{t.fields.status}</th>
            <th>{t.fields.prompt}</th>
            {showsKey && <th class="job-name roomy-only">{t.fields.key}</th>}
            <th class="job-model roomy-only">{t.fields.model}</th>
            <th class="numeric job-tokens">{t.fields.tokens}</th>
            <th class="numeric wide-only">{t.fields.cost}</th>
            <th class="numeric wide-only">{t.fields.duration}</th>
            <th class="numeric job-time wide-only">{t.fields.created}</th>
          </tr>
        </thead>
        <tbody ref={ref}>
          <tr aria-hidden style={{ height: `${before}px` }} />
          {drawn.map(({ index }) => {
            const job = jobs[index];
            return (
              job && (
                <tr key={job.id} ref={measure} data-index={index} aria-rowindex={index + 2}>
                  <JobCells job={job} showsKey={showsKey} />
                </tr>
              )
            );
          })}
          <tr aria-hidden style={{ height: `${after}px` }} />
        </tbody>
      </table>
    </div>
  );
}

function JobCells({ job, showsKey }: { job: Job; showsKey: boolean }): VNode {
  return (
    <>
      <td>
        <StatusBadge status={job.status} />
      </td>
      <td>
        <div class="job-prompt">
          {job.parent && <CornerDownRight role="img" aria-label={t.list.child} />}
          {job.schedule && <CalendarClock role="img" aria-label={t.list.scheduled} />}
          <a class="row-link truncate" href={jobHref(job)}>
            {oneLine(job.prompt, PROMPT_CHARS)}
          </a>
          {job.error && <code class="job-fault wide-only">{job.error.code}</code>}
        </div>
        <div class="job-figures muted small-text truncate">
          <Time at={job.created_at} /> · <Duration job={job} />
          {job.usage.usd !== null && ` · ${formatUsd(job.usage.usd)}`}
        </div>
      </td>
      {showsKey && <td class="muted truncate roomy-only">{job.key}</td>}
      <td class="muted truncate roomy-only">{job.model ?? '–'}</td>
      <td class="muted numeric job-tokens">{formatCompact(totalTokens(job.usage))}</td>
      <td class="numeric wide-only">{formatUsd(job.usage.usd)}</td>
      <td class="numeric wide-only">
        <Duration job={job} />
      </td>
      <td class="muted numeric wide-only">
        <Time at={job.created_at} />
      </td>
    </>
  );
}
