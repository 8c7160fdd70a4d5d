// Builds only if a source has changed. npm runs this twice when it installs from a git URL.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const sources = ['apps', 'libs', 'bench', 'test', 'scripts']
  .filter((folder) => existsSync(folder))
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((path) => /\.(tsx?|js|css|html|svg)$/.test(path) && !path.endsWith('.test.ts'));
// The bundles hold the libraries too, so a change of those counts.
const settings = ['tsconfig.json', 'tsconfig.build.json', 'package-lock.json'];
// This file is written last, so a build that failed is not taken for done.
const builtAt = changedAt('dist/bundle/licenses.txt');

if ([...sources, ...settings].some((path) => changedAt(path) > builtAt)) {
  console.error('Building…');
  rmSync('dist', { recursive: true, force: true });
  // On Windows npm is a batch file, which only a shell can start.
  const { status } = spawnSync('npm run --silent build', { shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(1);
}
