import {
  Ban,
  CircleCheck,
  CircleDashed,
  CirclePause,
  CircleX,
  LoaderCircle,
  type LucideIcon,
} from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { classes } from '../lib/classes.js';
import type { JobStatus } from '#protocol';
import { t } from './texts.js';

export type Tone = 'neutral' | 'info' | 'success' | 'warning' | 'danger';

interface BadgeProps {
  tone?: Tone;
  icon?: LucideIcon;
  children: ComponentChildren;
}

export function Badge({ tone = 'neutral', icon: Icon, children }: BadgeProps): VNode {
  return (
    <span class={`badge tone-${tone}`}>
      {Icon && <Icon class={classes(Icon === LoaderCircle && 'spinner')} aria-hidden />}
      {children}
    </span>
  );
}

const STATUS_LOOKS: Record<JobStatus, { tone: Tone; icon: LucideIcon }> = {
  queued: { tone: 'neutral', icon: CircleDashed },
  running: { tone: 'info', icon: LoaderCircle },
  waiting: { tone: 'warning', icon: CirclePause },
  completed: { tone: 'success', icon: CircleCheck },
  failed: { tone: 'danger', icon: CircleX },
  cancelled: { tone: 'neutral', icon: Ban },
};

export function StatusBadge({ status }: { status: JobStatus }): VNode {
  return <Badge {...STATUS_LOOKS[status]}>{t.status[status]}</Badge>;
}
