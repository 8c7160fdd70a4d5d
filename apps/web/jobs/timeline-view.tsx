import { ArrowDown, CornerDownRight } from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { oneLine } from '#base';
import { hasEnded, type Job } from '#protocol';
import { mayChange } from '../lib/auth.js';
import { ApprovalCard } from '../run/approval-card.js';
import { Button, Spinner, StatusBadge } from '../ui/index.js';
import { useVirtualRows } from '../ui/virtual.js';
import { Steer } from './job-actions.js';
import { jobHref } from './parts.js';
import { t } from './texts.js';
import { Entry, type Folding, TimelineRow } from './timeline-rows.js';
import { type Row, type TimelineState, withStart } from './timeline.js';
import { useFollowing } from './use-following.js';
import { Waterfall } from './waterfall.js';

const ROW_PX = 56;
const PROMPT_CHARS = 160;

interface TimelineProps {
  job: Job;
  state: TimelineState;
  /** The jobs that it delegated to. */
  delegated: Job[];
}

export function TimelineView({ job, state, delegated }: TimelineProps): VNode {
  const { rows, spans, actions } = job.started_at
    ? withStart(state, Date.parse(job.started_at))
    : state;
  const list = useVirtualRows<HTMLOListElement>(rows.length, ROW_PX);
  const foldingOf = useFoldings();
  const childrenAt = useMemo(() => placeChildren(rows, delegated), [rows.length, delegated]);
  const isLive = !hasEnded(job.status);
  const progress = useRef<HTMLDivElement>(null);
  const follow = useFollowing(progress, isLive);
  return (
    <div class="stack">
      <Waterfall
        spans={spans}
        start={Date.parse(job.created_at)}
        end={job.ended_at ? Date.parse(job.ended_at) : undefined}
        onPick={list.scrollTo}
      />
      <div ref={progress} class="stack">
        {job.status === 'running' && rows.length === 0 && (
          <p class="row muted">
            <Spinner />
            {t.timeline.preparing}
          </p>
        )}
        <ol
          ref={list.ref}
          class="timeline"
          aria-label={t.tabs.timeline}
          style={{ paddingBlock: `${list.before}px ${list.after}px` }}
        >
          {list.drawn.map(({ index }) => {
            const row = rows[index];
            return (
              <li
                key={index}
                ref={list.measure}
                data-index={index}
                aria-posinset={index + 1}
                aria-setsize={rows.length}
              >
                {row && <TimelineRow row={row} {...foldingOf(index)} />}
                {childrenAt.get(index)?.map((child) => (
                  <Child key={child.id} job={child} />
                ))}
              </li>
            );
          })}
        </ol>
        {actions.map((action) => (
          <ApprovalCard key={action.id} action={action} owner={job.key}>
            {action.job !== job.id && (
              <a href={jobHref({ id: action.job, key: job.key })}>{t.inbox.fromChild}</a>
            )}
          </ApprovalCard>
        ))}
      </div>
      {mayChange(job.key) && job.status !== 'cancelled' && <Steer job={job} />}
      {isLive && follow.isBehind && (
        <Button
          class="floating"
          variant={actions.length > 0 ? 'primary' : 'default'}
          icon={ArrowDown}
          onClick={follow.start}
        >
          {actions.length > 0 ? t.timeline.toApproval : t.timeline.toEnd}
        </Button>
      )}
    </div>
  );
}

function Child({ job }: { job: Job }): VNode {
  const title = (
    <>
      {t.timeline.child(job.agent)} <StatusBadge status={job.status} />
    </>
  );
  return (
    <Entry at={Date.parse(job.created_at)} icon={CornerDownRight} title={title}>
      <a href={jobHref(job)}>{oneLine(job.prompt, PROMPT_CHARS)}</a>
    </Entry>
  );
}

/** Each child, oldest first, under the first call that began once its id was made. */
function placeChildren(rows: Row[], children: Job[]): Map<number, Job[]> {
  const placed = new Map<number, Job[]>();
  for (const child of children.toReversed()) {
    const createdAt = Date.parse(child.created_at);
    const index = rows.findIndex(({ type, at }) => type === 'call' && at >= createdAt);
    const row = index < 0 ? rows.findLastIndex(({ type }) => type === 'call') : index;
    placed.set(row, [...(placed.get(row) ?? []), child]);
  }
  return placed;
}

/** A row's folding stays the same object, so that a row which has not changed is not drawn again. */
function useFoldings(): (index: number) => Folding {
  const [foldings] = useState(() => new Map<number, Folding>());
  return (index) => {
    const folding: Folding = foldings.get(index) ?? {
      open: undefined,
      onToggle: (isOpen) => (folding.open = isOpen),
    };
    foldings.set(index, folding);
    return folding;
  };
}
