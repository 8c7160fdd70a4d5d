// What the bundles of errand's programs and of its console have in common.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** zod offers its messages in fifty languages through one object, which hides that none is used. */
export const withoutZodLocales = {
  name: 'without-zod-locales',
  setup({ onLoad }) {
    onLoad({ filter: /zod.v4.locales.index\.js$/ }, () => ({ contents: 'export {}' }));
  },
};

/** The licence of each package that one of a bundle's input files comes from. */
export function collectLicences(inputs) {
  const packages = inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
  const notices = [...new Set(packages)].map(readLicence).toSorted((a, b) => a.localeCompare(b));
  return notices.join(`\n${'-'.repeat(80)}\n\n`);
}

/** A few packages have no licence file, and name their licence in the manifest or the README. */
function readLicence(folder) {
  const read = (file) => readFileSync(join(folder, file), 'utf8').trim();
  const find = (pattern) => readdirSync(folder).filter((file) => pattern.test(file));
  const { name, version, license } = JSON.parse(read('package.json'));
  const [readme] = find(/^readme/i).map(read);
  const files = find(/^(licen[cs]e|copying|notice)/i).map(read);
  const text = files.join('\n\n') || /^#+ licen[cs]e[^]*/im.exec(readme ?? '')?.[0] || license;
  if (!text) throw new Error(`${name} has no licence to ship with errand.`);
  return `${name} ${version}\n\n${text}\n`;
}
