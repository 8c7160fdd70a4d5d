import { ArrowDown, CornerDownRight } from 'lucide-preact';
import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { oneLine } from '#base';
import { hasEnded, type Job } from '#protocol';
import { mayChange } from '../lib/auth.js';
import { ApprovalCard } from '../run/approval-card.js';
import { Button, StatusBadge } from '../ui/index.js';
import { useVirtualRows } from '../ui/virtual.js';
import { Steer } from './job-actions.js';
import { jobHref } from './parts.js';
import { t } from './texts.js';
import { Entry, type Folding, TimelineRow } from './timeline-rows.js';
import type { Row, TimelineState } from './timeline.js';
import { Waterfall } from './waterfall.js';

const ROW_PX = 56;
const NEAR_END_PX = 80;
const PROMPT_CHARS = 160;

interface TimelineProps {
  job: Job;
  state: TimelineState;
  /** The jobs that it delegated to. */
  delegated: Job[];
}

export function TimelineView({ job, state, delegated }: TimelineProps): VNode {
  const { rows, spans, actions } = state;
  const list = useVirtualRows<HTMLOListElement>(rows.length, ROW_PX);
  const foldingOf = useFoldings();
  const childrenAt = useMemo(() => placeChildren(rows, delegated), [rows.length, delegated]);
  const isLive = !hasEnded(job.status);
  const follow = useFollowing(isLive, state);
  return (
    <div class="stack">
      <Waterfall
        spans={spans}
        start={Date.parse(job.created_at)}
        end={job.ended_at ? Date.parse(job.ended_at) : undefined}
        onPick={list.scrollTo}
      />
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
      {mayChange(job.key) && job.status !== 'cancelled' && <Steer job={job} />}
      {isLive && !follow.isAtEnd && (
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

/** Each child, oldest first, under the last row that began before it was made. */
function placeChildren(rows: Row[], children: Job[]): Map<number, Job[]> {
  const placed = new Map<number, Job[]>();
  for (const child of children.toReversed()) {
    const createdAt = Date.parse(child.created_at);
    const index = rows.findLastIndex(({ at }) => at <= createdAt);
    placed.set(index, [...(placed.get(index) ?? []), child]);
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

/** Once the user has scrolled to the end of a live job, the window stays there as the job goes on. */
function useFollowing(
  isLive: boolean,
  state: TimelineState,
): { isAtEnd: boolean; start: () => void } {
  const [isAtEnd, setAtEnd] = useState(true);
  const follows = useRef(false);
  const page = document.documentElement;
  const isNearEnd = (): boolean => page.scrollHeight - scrollY - innerHeight < NEAR_END_PX;
  function keepUp(): void {
    if (follows.current) scrollTo(0, page.scrollHeight);
    setAtEnd(isNearEnd());
  }
  useLayoutEffect(keepUp, [state]);
  useEffect(() => {
    follows.current = false;
    if (!isLive) return undefined;
    let lastY = scrollY;
    function onScroll(): void {
      if (isNearEnd()) follows.current = scrollY > 0;
      else if (scrollY < lastY) follows.current = false;
      lastY = scrollY;
      setAtEnd(follows.current || isNearEnd());
    }
    // Rows get their real height only after they are drawn.
    const growth = new ResizeObserver(keepUp);
    growth.observe(document.body);
    addEventListener('scroll', onScroll);
    return () => {
      growth.disconnect();
      removeEventListener('scroll', onScroll);
    };
  }, [isLive]);
  function start(): void {
    follows.current = true;
    keepUp();
  }
  return { isAtEnd, start };
}
