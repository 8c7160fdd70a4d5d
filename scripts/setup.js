// Makes a fresh clone ready to run. It has to work before anything is installed or built.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19)) {
  console.error(`errand needs Node 20.19 or later, and this is ${process.version}.`);
  process.exit(1);
}

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
  console.error('Installing packages…');
  const install = 'npm ci --include=dev --ignore-scripts --loglevel=error';
  if (spawnSync(install, { shell: true, stdio: ['ignore', 2, 2] }).status !== 0) process.exit(1);
}

await import('./build.js');
