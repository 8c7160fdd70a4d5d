import type { VNode } from 'preact';
import { type Job, METADATA_PREFIX } from '#protocol';
import { me, seesEveryKey } from '../lib/auth.js';
import { formatDateTime, formatNumber, formatUsd } from '../lib/format.js';
import { href } from '../lib/router.js';
import { Facts, OutsideLink } from '../ui/index.js';
import { jobHref, sessionHref } from './parts.js';
import { t } from './texts.js';

const COMMIT_CHARS = 10;

export function JobFacts({ job }: { job: Job }): VNode {
  const { key, session, usage, repo, pushed, schedule } = job;
  const names = t.fields;
  const linkJob = (id: string | null): VNode | null =>
    id === null ? null : (
      <a class="job-link truncate" title={id} href={jobHref({ id, key })}>
        {id}
      </a>
    );
  const linkList = (name: string, value: string): VNode => (
    <a href={href('/jobs', { [name]: value })}>{value}</a>
  );
  return (
    <aside class="job-facts" aria-label={t.job.details}>
      <Facts
        facts={[
          (seesEveryKey() || key !== me().name) && [names.key, linkList('key', key)],
          [
            names.session,
            <a class="job-link truncate" title={session} href={sessionHref(session, key)}>
              {session}
            </a>,
          ],
          [names.agent, job.agent],
          [names.model, job.model],
          [names.schedule, schedule && linkList('schedule', schedule)],
          [names.parent, linkJob(job.parent)],
          [names.follows, linkJob(job.follows)],
          [names.retryOf, linkJob(job.retry_of)],
          job.priority !== 0 && [names.priority, job.priority],
          [names.created, formatDateTime(job.created_at)],
          [names.startAt, job.start_at && formatDateTime(job.start_at)],
          [names.ended, job.ended_at && formatDateTime(job.ended_at)],
          [names.steps, job.steps],
          [names.inputTokens, formatNumber(usage.input_tokens)],
          usage.cached_input_tokens > 0 && [
            names.cachedTokens,
            formatNumber(usage.cached_input_tokens),
          ],
          [names.outputTokens, formatNumber(usage.output_tokens)],
          [names.cost, formatUsd(usage.usd)],
          [names.repository, repo && <OutsideLink url={repo.url} />],
          [names.ref, repo?.ref],
          [names.commit, repo?.commit && <code>{repo.commit.slice(0, COMMIT_CHARS)}</code>],
          [names.pushed, pushed?.branch],
          [
            names.pullRequest,
            pushed?.pull_request_url && <OutsideLink url={pushed.pull_request_url} />,
          ],
        ]}
      />
      {Object.keys(job.metadata).length > 0 && (
        <>
          <h2>{names.metadata}</h2>
          <Facts
            facts={Object.entries(job.metadata).map(([name, value]) => [
              name,
              value && linkList(METADATA_PREFIX + name, value),
            ])}
          />
        </>
      )}
    </aside>
  );
}
