import './sessions.css';
import { ListChecks, LoaderCircle, MessageSquare, Trash2 } from 'lucide-preact';
import type { VNode } from 'preact';
import { oneLine } from '#base';
import { type Session, totalTokens } from '#protocol';
import { isFolderSession } from '../chat/names.js';
import { FileBrowser } from '../files/file-browser.js';
import { jobHref } from '../jobs/parts.js';
import { clientFor, isLocal, me, mayChange } from '../lib/auth.js';
import { formatCompact, formatRelative, formatUsd } from '../lib/format.js';
import { useLoad, usePages, useTask } from '../lib/load.js';
import { useRefreshOnJobs } from '../lib/refresh.js';
import { href, navigate, type PageProps, type Query, route } from '../lib/router.js';
import { Todos } from '../todos/todos.js';
import {
  Badge,
  Button,
  confirm,
  Empty,
  LinkButton,
  Loaded,
  LoadMore,
  Page,
  StatusBadge,
  Table,
  Tabs,
  Time,
  toast,
} from '../ui/index.js';
import { Memory } from './memory.js';
import { t } from './texts.js';

const TABS = ['files', 'jobs', 'memory', 'todos'] as const;
const PROMPT_CHARS = 200;

export function SessionPage({ params: { name = '' } }: PageProps): VNode {
  const { query } = route.value;
  const key = query.get('key') ?? undefined;
  const owner = key ?? me().name;
  const tab = TABS.find((one) => one === query.get('tab')) ?? 'files';
  const hrefTo = (view: Query): string => href(['sessions', name], { key, ...view });

  const loading = useLoad(
    (signal) => clientFor(owner).sessions.get(name, { signal }),
    [owner, name],
  );
  useRefreshOnJobs(loading, (job) => job.session === name);
  const session = loading.value;
  const deletion = useTask(async () => {
    const text = isLocal() ? t.deleteLocalText(name) : t.deleteText(name);
    if (!(await confirm({ title: t.deleteTitle, text, action: t.delete }))) return;
    await clientFor(owner).sessions.delete(name);
    toast(t.deleted(name));
    navigate(href('/sessions'), { replace: true });
  });

  const actions = (
    <>
      {owner === me().name && (
        <LinkButton icon={MessageSquare} href={href(['chat', name])}>
          {t.chat}
        </LinkButton>
      )}
      {mayChange(owner) && !isFolderSession(name) && (
        <Button icon={Trash2} busy={deletion.isBusy} onClick={() => deletion.run()}>
          {t.delete}
        </Button>
      )}
    </>
  );
  const place = { session: name, owner };
  return (
    <Page
      title={session?.title ?? name}
      parent={{ label: t.sessions, href: href('/sessions') }}
      summary={session && <Summary session={session} owner={owner} />}
      actions={session && actions}
    >
      <Loaded from={loading}>
        {() => (
          <>
            <Tabs
              label={t.views}
              tabs={TABS.map((one) => ({
                label: t.tabs[one],
                href: hrefTo({ tab: one }),
                isCurrent: one === tab,
              }))}
            />
            {tab === 'files' && (
              <FileBrowser
                {...place}
                path={query.get('path') ?? ''}
                onPath={(path) => navigate(hrefTo({ path }))}
              />
            )}
            {tab === 'jobs' && <SessionJobs {...place} />}
            {tab === 'memory' && <Memory {...place} />}
            {tab === 'todos' && <Todos {...place} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Summary({ session, owner }: { session: Session; owner: string }): VNode {
  const { name, title, active_job, usage, used_at, ttl_seconds } = session;
  const facts = [
    title && name,
    owner !== me().name && `${t.key} ${owner}`,
    usage && t.tokenCount(formatCompact(totalTokens(usage))),
    typeof usage?.usd === 'number' && formatUsd(usage.usd),
    ttl_seconds &&
      !active_job &&
      t.expires(formatRelative(Date.parse(used_at) + ttl_seconds * 1000)),
  ];
  return (
    <>
      {active_job && (
        <a href={jobHref({ id: active_job, key: owner })}>
          <Badge tone="info" icon={LoaderCircle}>
            {t.busy}
          </Badge>
        </a>
      )}
      <span>{facts.filter(Boolean).join(' · ')}</span>
    </>
  );
}

function SessionJobs({ session, owner }: { session: string; owner: string }): VNode {
  const pages = usePages(
    (page) => clientFor(owner).jobs.list({ ...page, session }),
    ({ id }) => id,
    [owner, session],
  );
  useRefreshOnJobs(pages, (job) => job.session === session);
  return (
    <>
      <Loaded from={pages}>
        {(jobs) =>
          jobs.length === 0 ? (
            <Empty icon={ListChecks} title={t.noJobs} />
          ) : (
            <Table
              label={t.tabs.jobs}
              rows={jobs}
              idOf={({ id }) => id}
              columns={[
                { header: t.status, cell: ({ status }) => <StatusBadge status={status} /> },
                {
                  header: t.prompt,
                  cell: ({ id, prompt }) => (
                    <div class="cell-line">
                      <a class="row-link truncate" href={jobHref({ id, key: owner })}>
                        {oneLine(prompt, PROMPT_CHARS) || id}
                      </a>
                    </div>
                  ),
                },
                {
                  header: t.tokens,
                  cell: ({ usage }) => formatCompact(totalTokens(usage)),
                  numeric: true,
                  secondary: true,
                },
                {
                  header: t.cost,
                  cell: ({ usage }) => formatUsd(usage.usd),
                  numeric: true,
                  secondary: true,
                },
                {
                  header: t.created,
                  cell: ({ created_at }) => <Time at={created_at} />,
                  numeric: true,
                  secondary: true,
                },
              ]}
            />
          )
        }
      </Loaded>
      <LoadMore pages={pages} />
    </>
  );
}
