import {
  ArrowRightLeft,
  Ban,
  ChevronsUp,
  CircleCheck,
  CircleX,
  FlaskConical,
  GitCommitHorizontal,
  GitPullRequest,
  Layers,
  type LucideIcon,
  MessageSquare,
  Package,
  Play,
  ShieldCheck,
  ShieldX,
  Sparkles,
  TriangleAlert,
  Undo2,
} from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { callTitle } from '#protocol';
import { classes } from '../lib/classes.js';
import {
  formatClock,
  formatCompact,
  formatDateTime,
  formatDuration,
  formatUsd,
} from '../lib/format.js';
import { Markdown } from '../markdown/index.js';
import { CallCard } from '../run/call-card.js';
import { Exact, Output } from '../run/text.js';
import { Badge, Fold, OutsideLink, Spinner, type Tone } from '../ui/index.js';
import { t as shared } from '../ui/texts.js';
import { t } from './texts.js';
import type { NoteRow, Row, StageRow, StepRow } from './timeline.js';

/** A row that scrolls away is taken down, so its parent remembers whether it was unfolded. */
export interface Folding {
  open: boolean | undefined;
  onToggle: (isOpen: boolean) => void;
}

export function TimelineRow({ row, ...folding }: { row: Row } & Folding): VNode {
  if (row.type === 'step') return <Step row={row} {...folding} />;
  if (row.type === 'stage') return <Stage row={row} {...folding} />;
  if (row.type === 'note') return <Entry at={row.at} {...describeNote(row.note)} />;
  return (
    <Entry at={row.at}>
      <CallCard
        call={row.call}
        liveOutput={row.liveOutput}
        durationMs={row.durationMs}
        {...folding}
      />
    </Entry>
  );
}

interface Look {
  icon?: LucideIcon;
  tone?: Tone;
  title?: ComponentChildren;
  /** Small print beside the title. */
  detail?: ComponentChildren;
  children?: ComponentChildren;
}

export function Entry({
  at,
  icon: Icon,
  tone = 'neutral',
  title,
  detail,
  children,
}: Look & { at: number }): VNode {
  return (
    <div class="entry">
      <span class={classes('entry-mark', `tone-${tone}`, !Icon && 'blank')}>
        {Icon && <Icon aria-hidden />}
      </span>
      <div class="entry-body">
        {title && (
          <div class="entry-head">
            <span class="entry-title">{title}</span>
            <span class="grow muted small-text">{detail}</span>
            <time class="muted small-text numeric wide-only" title={formatDateTime(at)}>
              {formatClock(at)}
            </time>
          </div>
        )}
        {children}
      </div>
    </div>
  );
}

function Step({ row, ...folding }: { row: StepRow } & Folding): VNode {
  const { at, endedAt, step, text, reasoning, reply } = row;
  const figures = reply && [
    reply.model,
    formatDuration((endedAt ?? at) - at),
    t.timeline.tokens(
      formatCompact(reply.usage.input_tokens),
      formatCompact(reply.usage.output_tokens),
    ),
    ...(reply.usage.usd === null ? [] : [formatUsd(reply.usage.usd)]),
  ];
  const isLive = endedAt === undefined;
  const detail = isLive ? <Spinner /> : (figures?.join(' · ') ?? t.timeline.noReply);
  return (
    <Entry at={at} icon={Sparkles} tone="info" title={t.timeline.step(step)} detail={detail}>
      {reasoning && (
        <Fold class="reasoning" summary={t.timeline.reasoning} {...folding}>
          <p class="plain-text">{reasoning}</p>
        </Fold>
      )}
      {text && <Markdown text={text} streaming={isLive} />}
    </Entry>
  );
}

function Stage({ row, open, onToggle }: { row: StageRow } & Folding): VNode {
  const { at, endedAt, stage, output, result } = row;
  const isLive = endedAt === undefined;
  const tone = !result ? 'neutral' : result.passed ? 'success' : 'danger';
  const verdict = result?.passed ? t.timeline.passed : t.timeline.failed(result?.exit_code ?? null);
  const title = (
    <>
      {stage === 'setup' ? t.fields.setup : t.timeline.check(result?.attempt)}{' '}
      {result && <Badge tone={tone}>{verdict}</Badge>}
    </>
  );
  return (
    <Entry
      at={at}
      icon={stage === 'setup' ? Package : FlaskConical}
      tone={tone}
      title={title}
      detail={isLive ? <Spinner /> : formatDuration(endedAt - at)}
    >
      {output.trim() && (
        <Fold
          class="panel"
          summary={t.timeline.output}
          open={open ?? !result?.passed}
          onToggle={onToggle}
        >
          <Output text={output} isLive={isLive} />
        </Fold>
      )}
    </Entry>
  );
}

const END_LOOKS: Partial<Record<string, Look>> = {
  completed: { icon: CircleCheck, tone: 'success' },
  failed: { icon: CircleX, tone: 'danger' },
  cancelled: { icon: Ban },
};

/** Routing names the terminal's flag for any model that the job asked for, which would mislead here. */
function describeChoice({ model, reason }: { model: string; reason: string }): string {
  return reason === '--model' ? model : `${model} (${reason})`;
}

function describeNote(note: NoteRow['note']): Look {
  const texts = t.timeline;
  switch (note.type) {
    case 'start':
      return {
        icon: Play,
        title: texts.started,
        detail: `${describeChoice(note)} · ${note.worker}`,
      };
    case 'message':
      return {
        icon: MessageSquare,
        title: texts.message(note.by),
        children: <p class="bubble plain-text">{note.text}</p>,
      };
    case 'retraction':
      return { icon: Undo2, tone: 'warning', title: texts.askedAgain, detail: note.reason };
    case 'decision':
      return {
        icon: note.isAllowed ? ShieldCheck : ShieldX,
        tone: note.isAllowed ? 'success' : 'warning',
        title: note.isAllowed ? texts.approvedBy(note.by) : texts.declinedBy(note.by),
        detail: <Exact text={callTitle(note.call)} />,
      };
    case 'escalation':
      return { icon: ChevronsUp, tone: 'warning', title: texts.escalated(note.model) };
    case 'warning':
      return {
        icon: TriangleAlert,
        tone: 'warning',
        title: texts.warning,
        detail: note.code,
        children: <p>{note.message}</p>,
      };
    case 'end': {
      const { status, error, cancelled_by } = note.job;
      const detail = error?.code ?? (cancelled_by && texts.by(cancelled_by));
      return { ...END_LOOKS[status], title: shared.status[status], detail };
    }
    case 'resumption':
      return {
        icon: ArrowRightLeft,
        tone: 'warning',
        title: texts.resumed[note.reason],
        detail: note.worker,
      };
    case 'context': {
      const known: Partial<Record<string, string>> = texts.context;
      return { icon: Layers, title: known[note.reason] ?? note.reason };
    }
    case 'push':
      return {
        icon: GitCommitHorizontal,
        tone: 'success',
        title: texts.pushed(note.branch),
        detail: <code>{note.commit}</code>,
      };
    case 'pull_request':
      return {
        icon: GitPullRequest,
        tone: 'success',
        title: t.fields.pullRequest,
        detail: <OutsideLink url={note.url} />,
      };
  }
}
