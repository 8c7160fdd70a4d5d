// The parts that a page is laid out with.
import { ChevronRight } from 'lucide-preact';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { classes } from '../lib/classes.js';
import { formatDateTime, formatRelative } from '../lib/format.js';

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · errand`;
  }, [title]);
}

interface PageProps {
  title: string;
  /** The list that this page belongs to. */
  parent?: { label: string; href: string };
  /** A line under the title. */
  summary?: ComponentChildren;
  actions?: ComponentChildren;
  /** For a form or a text. */
  narrow?: boolean;
  children: ComponentChildren;
}

export function Page({ title, parent, summary, actions, narrow, children }: PageProps): VNode {
  useTitle(title);
  return (
    <div class={classes('page', narrow && 'narrow')}>
      <header class="page-head">
        <div class="page-title">
          {parent && (
            <a class="page-parent" href={parent.href}>
              {parent.label}
              <ChevronRight aria-hidden />
            </a>
          )}
          <h1>{title}</h1>
          {summary && <div class="row muted">{summary}</div>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

interface CardProps {
  title?: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, actions, children }: CardProps): VNode {
  return (
    <section class="card stack">
      {title && (
        <div class="card-head">
          <h2>{title}</h2>
          {actions}
        </div>
      )}
      {children}
    </section>
  );
}

export interface Tab {
  label: string;
  href: string;
  isCurrent: boolean;
  count?: number;
}

/** The views of one page. They are links, so that each has an address. */
export function Tabs({ label, tabs }: { label: string; tabs: (Tab | false)[] }): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(
        (tab) =>
          tab && (
            <a href={tab.href} aria-current={tab.isCurrent ? 'page' : undefined}>
              {tab.label}
              {tab.count !== undefined && <span class="count wide-only">{tab.count}</span>}
            </a>
          ),
      )}
    </nav>
  );
}

interface FoldProps {
  summary: ComponentChildren;
  /** Whether it is open until the user says otherwise. */
  open?: boolean;
  onToggle?: (isOpen: boolean) => void;
  class?: string;
  /** Drawn only while it is open. */
  children: ComponentChildren;
}

export function Fold({
  summary,
  open = false,
  onToggle,
  class: extra,
  children,
}: FoldProps): VNode {
  const [choice, setChoice] = useState<boolean>();
  const isOpen = choice ?? open;
  function toggle(event: MouseEvent): void {
    event.preventDefault();
    setChoice(!isOpen);
    onToggle?.(!isOpen);
  }
  return (
    <details class={classes('fold', extra)} open={isOpen}>
      <summary onClick={toggle}>
        <ChevronRight class="fold-mark" aria-hidden />
        {summary}
      </summary>
      {isOpen && children}
    </details>
  );
}

/** How long ago, with the exact time as its tooltip. */
export function Time({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={formatDateTime(at)}>
      {formatRelative(at)}
    </time>
  );
}
