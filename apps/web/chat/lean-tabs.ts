// The lean layout's tabs. Each is a list of jobs of the one conversation, kept in the browser.
import { z } from 'zod';
import { randomId } from '#base';
import type { Excerpt } from './conversation.js';
import { storedForKey } from './stored.js';

/** A tab shows this many of its last turns. */
const MAX_JOBS = 1000;
export const MAX_TAB_NAME_CHARS = 40;

const Tab = z.object({ id: z.string(), name: z.string(), jobs: z.array(z.string()) });
export type Tab = z.infer<typeof Tab>;

const FIRST: Tab = { id: 'first', name: 'main', jobs: [] };
const storedTabs = storedForKey('tabs', z.array(Tab).min(1), [FIRST]);

export function listTabs(): Tab[] {
  return storedTabs().value;
}

function makeTab(name: string): Tab {
  return { id: randomId(8), name: name.slice(0, MAX_TAB_NAME_CHARS), jobs: [] };
}

export function addTab(name?: string): Tab {
  const tabs = listTabs();
  const added = makeTab(name || `tab ${tabs.length + 1}`);
  storedTabs().value = [...tabs, added];
  return added;
}

export function changeTab(id: string, changes: Partial<Tab>): void {
  storedTabs().value = listTabs().map((tab) => (tab.id === id ? { ...tab, ...changes } : tab));
}

/** There is always a tab, so an empty one takes the place of the last. */
export function removeTabs(isRemoved: (tab: Tab) => boolean): void {
  const left = listTabs().filter((tab) => !isRemoved(tab));
  storedTabs().value = left.length > 0 ? left : [makeTab(FIRST.name)];
}

export function toExcerpt(id: string): Excerpt {
  const listJobs = (): string[] =>
    storedTabs()
      .peek()
      .find((tab) => tab.id === id)?.jobs ?? [];
  return {
    listJobs,
    addJob: (job) => changeTab(id, { jobs: [...new Set([...listJobs(), job])].slice(-MAX_JOBS) }),
  };
}
