// Every page of the console. A page's code is fetched when it is first opened.
import {
  Activity,
  CalendarClock,
  ChartColumn,
  Inbox,
  KeyRound,
  Layers,
  ListChecks,
  type LucideIcon,
  MessageSquare,
  Settings,
} from 'lucide-preact';
import type { ComponentType } from 'preact';
import { countApprovals } from '../jobs/inbox.js';
import { isLocal, me, seesEveryKey } from '../lib/auth.js';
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

const isService = (): boolean => !isLocal();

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
  {
    pattern: '/sessions',
    load: async () => (await import('../sessions/list-page.js')).SessionsPage,
    nav: { name: 'sessions', icon: Layers },
  },
  {
    pattern: '/sessions/:name',
    load: async () => (await import('../sessions/session-page.js')).SessionPage,
  },
  {
    pattern: '/schedules',
    load: async () => (await import('../schedules/schedules-page.js')).SchedulesPage,
    isOffered: isService,
    nav: { name: 'schedules', icon: CalendarClock },
  },
  {
    pattern: '/usage',
    load: async () => (await import('../usage/usage-page.js')).UsagePage,
    isOffered: isService,
    nav: { name: 'usage', icon: ChartColumn },
  },
  {
    pattern: '/keys',
    load: async () => (await import('../keys/keys-page.js')).KeysPage,
    isOffered: isService,
    nav: { name: 'keys', icon: KeyRound },
  },
  {
    pattern: '/status',
    load: async () => (await import('../status/status-page.js')).StatusPage,
    isOffered: seesEveryKey,
    nav: { name: 'status', icon: Activity },
  },
  {
    pattern: '/settings',
    load: async () => (await import('../settings/settings-page.js')).SettingsPage,
    nav: { name: 'settings', icon: Settings },
  },
];

/** Where `/` leads. */
export function homePath(): string {
  const { local } = me();
  if (!local) return '/jobs';
  return local.layout === 'lean' ? '/lean' : '/chat/local';
}
