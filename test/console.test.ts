// The console in real Chromium. A browser and a service are slow to start, so all stories share them.
import { readdirSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, PROJECT } from './support/basics.js';
import { Site, type Stories } from './support/site.js';

/** Long enough to install Chromium. */
const START_MS = 600_000;

const areas = await Promise.all(
  readdirSync(`${PROJECT}/test/console`).map(async (file) => {
    const { stories }: { stories: Stories } = await import(`./console/${file}`);
    return [file.replace(/\.ts$/, ''), Object.entries(stories)] as const;
  }),
);

let site: Site;

beforeAll(async () => {
  site = await Site.open();
}, START_MS);
afterEach(async () => {
  const faults = await site.endStory();
  if (faults.length > 0) throw new Error(faults.join('\n\n'));
});
afterAll(cleanUp);

describe.each(areas)('%s', (_area, stories) => {
  test.each(stories)('%s', async (_title, story) => {
    expect.hasAssertions();
    await story(site);
  });
});
