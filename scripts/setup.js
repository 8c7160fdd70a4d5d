// Makes a fresh clone ready to run. It has to work before anything is installed or built.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`errand needs Node 20.19 or later, and this is ${process.version}.`);
  process.exit(1);
}

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

function npm(...args) {
  const { status } = spawnSync('npm', args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(1);
}

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing packages…');
  npm('ci', '--include=dev', '--ignore-scripts', '--loglevel=error');
}

const sources = ['apps', 'libs', 'bench', 'test']
  .filter((folder) => existsSync(folder))
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .filter((path) => path.endsWith('.ts') && !path.endsWith('.test.ts'));
const builtAt = changedAt('dist/apps/cli/main.js');
if ([...sources, 'tsconfig.json'].some((path) => changedAt(path) > builtAt)) {
  console.error('Building…');
  rmSync('dist', { recursive: true, force: true });
  npm('run', '--silent', 'build');
}
