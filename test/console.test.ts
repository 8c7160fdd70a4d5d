// The console in real Chromium. A browser and a service are slow to start, so all stories share them.
import { readdirSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, PROJECT } from './support/basics.js';
import { Site, type Stories } from './support/site.js';

/** Long enough to install Chromium. */
const START_MS = 600_000;
/** A story has dozens of steps, and each is slow while other test files share the machine. */
const STORY_MS = 240_000;

const areas = [];
// Jest fails to link modules that share imports if they are imported at the same time.
for (const file of readdirSync(`${PROJECT}/test/console`)) {
  const { stories }: { stories: Stories } = await import(`./console/${file}`);
  areas.push([file.replace(/\.ts$/, ''), Object.entries(stories)] as const);
}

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
  test.each(stories)(
    '%s',
    async (_title, story) => {
      expect.hasAssertions();
      await story(site);
    },
    STORY_MS,
  );
});
