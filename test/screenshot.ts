// Remakes the README's picture of the console, from the first of the demo's examples to have a patch.
import { hostname } from 'node:os';
import { join } from 'node:path';
import { EXAMPLES } from '../apps/cli/commands/demo/examples.js';
import { cleanUp, PROJECT, sleep } from './support/basics.js';
import { Site } from './support/site.js';

/** The scripted model answers at once, which would leave its lane of the timeline empty. */
const THINKING_MS = 900;

const example = EXAMPLES.find(({ check }) => check?.protect);
if (!example) throw new Error('No example has a check that protects its tests.');
const { turns, ...request } = example;

try {
  const site = await Site.open();
  site.model.playFor(
    request.prompt,
    ...turns.map((turn) => (typeof turn === 'function' ? turn : () => sleep(THINKING_MS, turn))),
  );
  const { id } = await site.admin.run(request);
  const { page } = await site.visit(`/jobs/${id}`, { viewport: { width: 1280, height: 860 } });
  await page.locator('summary', { hasText: 'edit_file' }).first().click();
  // A worker is named after its machine, whose name should not be published with the picture.
  const start = page.getByText(`· ${hostname()}-`);
  const anonymous = (await start.innerText()).replace(/· .*/, '· worker-1');
  await start.evaluate(
    (node: { textContent: string | null }, text) => (node.textContent = text),
    anonymous,
  );
  await page.mouse.move(0, 0);
  await page.screenshot({ path: join(PROJECT, 'docs/console.png'), animations: 'disabled' });
} finally {
  await cleanUp();
}
