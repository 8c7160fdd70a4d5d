// Whether the console stays smooth with a long job and a long list, and works in ten visible tabs.
import assert from 'node:assert/strict';
import type { Page } from 'playwright-core';
import type { Job } from '#protocol';
import { gate } from '../test/support/basics.js';
import { after, DONE } from '../test/support/model.js';
import { Site } from '../test/support/site.js';
import { print, timeTask } from './measure.js';

const EVENTS = [1000, 10_000];
const JOBS = [1000, 100_000];
const TABS = 10;
/** A call gives two events, and its reply two more. */
const CALLS_A_REPLY = 24;
const PAGE_SIZE = 100;

/** Scrolls as a fast wheel does, from the middle of the page, and gives the mean time of a frame. */
const TIME_FRAMES = `(async () => {
  const frame = () => new Promise(requestAnimationFrame);
  scrollTo(0, document.body.scrollHeight / 2);
  for (let count = 0; count < 10; count++) await frame();
  const start = performance.now();
  for (let count = 0; count < 100; count++) scrollBy(0, 80), await frame();
  return (performance.now() - start) / 100;
})()`;

const loadAllPages = (rows: number): string => `(async () => {
  while (document.querySelector('table').ariaRowCount !== '${rows + 1}') {
    scrollTo(0, document.body.scrollHeight);
    await new Promise(requestAnimationFrame);
  }
})()`;

type Figures = Record<string, number>;

export async function measureConsole(): Promise<void> {
  const site = await Site.open();
  await compare('A job, by its events', EVENTS, (events) => measureJob(site, events));
  const sample = await site.admin.run({ prompt: 'Sum up the ticket.' });
  await compare('The list, by its loaded jobs', JOBS, (jobs) => measureList(site, sample, jobs));
  print(`${TABS} visible tabs see a job end, ms`, (await timeTabs(site)).toFixed(0));
}

async function compare(
  title: string,
  sizes: number[],
  measure: (size: number) => Promise<Figures>,
): Promise<void> {
  const results: Figures[] = [];
  for (const size of sizes) results.push(await measure(size));
  const [small = {}, large = {}] = results;
  print(title, ...sizes.map(String), 'ratio');
  for (const [name, first] of Object.entries(small)) {
    const second = large[name] ?? Number.NaN;
    print(`  ${name}`, first.toFixed(0), second.toFixed(0), (second / first).toFixed(2));
  }
}

async function measureJob(site: Site, events: number): Promise<Figures> {
  const replies = events / (2 * CALLS_A_REPLY + 2);
  const turns = Array.from({ length: replies }, (_, reply) => ({
    calls: Array.from({ length: CALLS_A_REPLY }, (_call, at) => ({
      name: 'list_dir',
      arguments: { path: '.', note: `${reply}.${at}` },
    })),
  }));
  // The turns are counted here, because errand summarises a conversation this long.
  const { prompt } = site.model.play(() => turns.shift() ?? DONE);
  const { id } = await site.admin.submit({ prompt, limits: { steps: replies + 1 } });
  const job = await site.admin.job(id, '?wait=300');
  assert.equal(job.status, 'completed', job.error?.message ?? job.status);
  const count = (await site.admin.events(id)).length;
  assert.ok(count >= events);

  const visitor = await site.visit('/inbox');
  const opening = await timeTask(async () => {
    await visitor.go(`/jobs/${id}`);
    await visitor.page.locator('.tabs .count', { hasText: String(count) }).waitFor();
  });
  return { 'opening it, ms': opening, ...(await measureScrolling(site, visitor.page)) };
}

/** The pages are made here, from one real job. The part `lists` measures the server's. */
async function measureList(site: Site, sample: Job, jobs: number): Promise<Figures> {
  const visitor = await site.visit('/inbox');
  await visitor.page.route(/\/v1\/jobs\?.*agent=many/, (route) => {
    const last = new URL(route.request().url()).searchParams.get('after');
    const first = last ? Number(last.slice('job_'.length)) - 1 : jobs - 2;
    const data = Array.from({ length: Math.min(PAGE_SIZE, first + 1) }, (_, at) => ({
      ...sample,
      id: `job_${String(first - at).padStart(22, '0')}`,
    }));
    return route.fulfill({
      json: { data, has_more: first >= PAGE_SIZE, last_id: data.at(-1)?.id },
    });
  });
  await visitor.go('/jobs?agent=many');
  await visitor.page.locator('table').waitFor();
  const loading = await timeTask(() => visitor.page.evaluate(loadAllPages(jobs - 1)));
  return {
    'adding a page, ms': loading / (jobs / PAGE_SIZE),
    ...(await measureScrolling(site, visitor.page)),
  };
}

async function measureScrolling(site: Site, page: Page): Promise<Figures> {
  const figures = {
    'a frame while scrolling, ms': await page.evaluate<number>(TIME_FRAMES),
    'elements in the page': await page.evaluate<number>("document.querySelectorAll('*').length"),
  };
  assert.deepEqual(await site.endStory(), []);
  return figures;
}

async function timeTabs(site: Site): Promise<number> {
  const end = gate();
  const { id } = await site.admin.submit({ prompt: site.model.play(after(end)).prompt });
  const visitor = await site.visit('/inbox');
  const tabs: Page[] = [];
  while (tabs.length < TABS) {
    const tab = await visitor.context.newPage();
    await visitor.go(`/jobs/${id}`, tab);
    await tab.getByText('Step 1').waitFor();
    tabs.push(tab);
  }
  end.open();
  return timeTask(() =>
    Promise.all(tabs.map((tab) => tab.getByRole('status').getByText('Completed').waitFor())),
  );
}
