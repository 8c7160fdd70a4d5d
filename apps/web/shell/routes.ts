// Every page of the console. A page's code is fetched when it is first opened.
import { Inbox, ListChecks, type LucideIcon, MessageSquare } from 'lucide-preact';
import type { ComponentType } from 'preact';
import { countApprovals } from '../jobs/inbox.js';
import { me } from '../lib/auth.js';
import type { PageProps } from '../lib/router.js';
import type { t } from './texts.js';

export interface PageRoute {
  /** Such as `/jobs/:id` or `/chat/:session?`. The first route that matches is taken. */
  pattern: string;
  load: () => Promise<ComponentType<PageProps>>;
  /** Whether this key, on this kind of errand, has the page. Default: yes. */
  isOffered?: () => boolean;
  /** Its entry in the navigation, which leads to `/<name>` and is marked on every page below that. */
  nav?: { name: keyof typeof t.nav; icon: LucideIcon; count?: () => number };
  /** `fill` gets the window's height and scrolls its own parts. `bare` has no navigation either. */
  layout?: 'fill' | 'bare';
}

/** In the order of the navigation. */
export const ROUTES: PageRoute[] = [
  {
    pattern: '/chat/:session?',
    load: async () => (await import('../chat/chat-page.js')).ChatPage,
    nav: { name: 'chat', icon: MessageSquare },
    layout: 'fill',
  },
  {
    pattern: '/lean',
    load: async () => (await import('../chat/lean-page.js')).LeanPage,
    layout: 'bare',
  },
  {
    pattern: '/jobs',
    load: async () => (await import('../jobs/list-page.js')).JobsPage,
    nav: { name: 'jobs', icon: ListChecks },
  },
  { pattern: '/jobs/new', load: async () => (await import('../jobs/new-job-page.js')).NewJobPage },
  { pattern: '/jobs/:id', load: async () => (await import('../jobs/job-page.js')).JobPage },
  {
    pattern: '/inbox',
    load: async () => (await import('../jobs/inbox-page.js')).InboxPage,
    nav: { name: 'inbox', icon: Inbox, count: countApprovals },
  },
];

/** Where `/` leads. */
export function homePath(): string {
  const { local } = me();
  if (!local) return '/jobs';
  return local.layout === 'lean' ? '/lean' : '/chat/local';
}
