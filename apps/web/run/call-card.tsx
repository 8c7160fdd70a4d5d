import {
  Check,
  FileText,
  FolderInput,
  Globe,
  type LucideIcon,
  Pencil,
  Search,
  SquareTerminal,
  Trash2,
  Wrench,
} from 'lucide-preact';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { type Call, hasResult, type ToolKind } from '#protocol';
import { formatDuration } from '../lib/format.js';
import { Badge, Fold, Spinner } from '../ui/index.js';
import { DiffLines } from './diff-view.js';
import { describeChange } from './file-change.js';
import { Arguments, Exact, Output } from './text.js';
import { t } from './texts.js';

const KIND_ICONS: Record<ToolKind, LucideIcon> = {
  read: FileText,
  edit: Pencil,
  delete: Trash2,
  move: FolderInput,
  search: Search,
  execute: SquareTerminal,
  fetch: Globe,
  other: Wrench,
};

interface CallCardProps {
  call: Call;
  /** What it has printed so far. It is shown until the call has its result. */
  liveOutput?: string;
  durationMs?: number;
  /** By default it is unfolded while it prints, and after an error. */
  open?: boolean;
  onToggle?: (isOpen: boolean) => void;
}

/** A tool call with its result, folded to one line. */
export function CallCard({
  call,
  liveOutput = '',
  durationMs,
  open,
  onToggle,
}: CallCardProps): VNode {
  const Icon = KIND_ICONS[call.kind];
  const isLive = !hasResult(call);
  const output = isLive ? liveOutput : call.output;
  const summary = (
    <>
      <Icon class="muted" aria-hidden />
      <span class="call-name">{call.name}</span>
      <code class="call-subject truncate">
        <Exact text={call.subject} />
      </code>
      {durationMs !== undefined && (
        <span class="muted small-text numeric">{formatDuration(durationMs)}</span>
      )}
      <CallStatus call={call} />
    </>
  );
  return (
    <Fold
      class="panel call"
      summary={summary}
      open={open ?? (call.status === 'error' || (isLive && output !== ''))}
      onToggle={onToggle}
    >
      <CallInput call={call} />
      {output && <Output text={output} isLive={isLive} />}
    </Fold>
  );
}

function CallStatus({ call: { status, details } }: { call: Call }): VNode {
  if (status === 'ok' || status === 'running') {
    return (
      <span class={`call-mark tone-${status === 'ok' ? 'success' : 'info'}`}>
        {status === 'ok' ? <Check aria-hidden /> : <Spinner />}
        <span class="visually-hidden">{t.call[status]}</span>
      </span>
    );
  }
  const tone = status === 'pending' ? 'neutral' : status === 'error' ? 'danger' : 'warning';
  return (
    <Badge tone={tone}>{details.exit_code ? t.exitCode(details.exit_code) : t.call[status]}</Badge>
  );
}

function CallInput({ call }: { call: Call }): VNode | null {
  const change = useMemo(() => describeChange(call), [call.arguments]);
  if (Object.keys(call.arguments).length === 0) return null;
  return (
    <div class="call-input" role="group" aria-label={t.arguments} tabIndex={0}>
      {change ? <DiffLines lines={change.lines} /> : <Arguments input={call.arguments} />}
    </div>
  );
}
