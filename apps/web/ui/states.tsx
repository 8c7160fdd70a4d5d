// What a page shows when it has nothing, nothing yet, or an error.
import {
  CircleAlert,
  CircleCheck,
  Info,
  type LucideIcon,
  SearchX,
  TriangleAlert,
} from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { hasCode } from '#protocol';
import type { Loading, Pages } from '../lib/load.js';
import type { Tone } from './badge.js';
import { Button, Spinner } from './button.js';
import { t } from './texts.js';
import { describeError } from './toast.js';

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  text?: string;
  /** A button that leads on. */
  children?: ComponentChildren;
}

export function Empty({ icon: Icon, title, text, children }: EmptyProps): VNode {
  return (
    <div class="empty">
      <Icon class="empty-icon" aria-hidden />
      <p class="empty-title">{title}</p>
      {text && <p class="muted">{text}</p>}
      {children}
    </div>
  );
}

export function Pending(): VNode {
  return (
    <div class="pending" role="status">
      <Spinner />
      {t.loading}
    </div>
  );
}

const NOTICE_ICONS = {
  neutral: Info,
  info: Info,
  success: CircleCheck,
  warning: TriangleAlert,
  danger: CircleAlert,
};

interface NoticeProps {
  tone?: Tone;
  title?: ComponentChildren;
  action?: ComponentChildren;
  children?: ComponentChildren;
}

export function Notice({ tone = 'info', title, action, children }: NoticeProps): VNode {
  const Icon = NOTICE_ICONS[tone];
  return (
    <div class={`notice tone-${tone}`} role={tone === 'danger' ? 'alert' : undefined}>
      <Icon aria-hidden />
      <div class="notice-body">
        {title && <strong>{title}</strong>}
        {children && <div>{children}</div>}
      </div>
      {action}
    </div>
  );
}

export function Failure({ error, retry }: { error: unknown; retry?: () => void }): VNode {
  if (hasCode(error, 'not_found'))
    return <Empty icon={SearchX} title={t.notFound} text={describeError(error)} />;
  const action = retry && (
    <Button small onClick={retry}>
      {t.tryAgain}
    </Button>
  );
  return (
    <Notice tone="danger" title={t.failed} action={action}>
      {describeError(error)}
    </Notice>
  );
}

interface LoadedProps<T> {
  from: Loading<T>;
  children: (value: T) => ComponentChildren;
}

/** Draws what `useLoad` or `usePages` has, and until then a spinner or the error. */
export function Loaded<T>({ from: { value, error, reload }, children }: LoadedProps<T>): VNode {
  return (
    <>
      {error !== undefined && <Failure error={error} retry={reload} />}
      {value === undefined ? error === undefined && <Pending /> : children(value)}
    </>
  );
}

export function LoadMore({
  pages,
}: {
  pages: Pick<Pages<unknown>, 'hasMore' | 'loadMore'>;
}): VNode | null {
  if (!pages.hasMore) return null;
  return (
    <Button class="load-more" onClick={pages.loadMore}>
      {t.loadMore}
    </Button>
  );
}
