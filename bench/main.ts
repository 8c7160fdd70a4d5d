import { availableParallelism, cpus, loadavg } from 'node:os';
import { cleanUp } from '../test/support/basics.js';
import { compareWithFloor } from './against-floor.js';
import { measureConsole } from './console.js';
import { timeCancels, timeFirstChunk } from './latency.js';
import { measureLists } from './lists.js';
import { print } from './measure.js';
import { compareWithGit } from './repository.js';
import { measureBacklog, measureCrowd, measureIdle } from './scale.js';
import { compareWithRipgrep } from './search.js';
import { measureTenfold } from './tenfold.js';

const PARTS = new Map([
  ['standard', compareWithFloor],
  ['chunk', timeFirstChunk],
  ['cancel', timeCancels],
  ['idle', measureIdle],
  ['crowd', measureCrowd],
  ['backlog', measureBacklog],
  ['lists', measureLists],
  ['console', measureConsole],
  ['tenfold', measureTenfold],
  ['search', compareWithRipgrep],
  ['repository', compareWithGit],
]);

const named = process.argv.slice(2);
const parts = (named.length > 0 ? named : [...PARTS.keys()]).map((name) => {
  const part = PARTS.get(name);
  if (!part)
    throw new Error(`There is no part ${name}. The parts are: ${[...PARTS.keys()].join(', ')}.`);
  return part;
});

print(
  `${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}, load ${loadavg()[0]}`,
);
for (const part of parts) await part().finally(cleanUp);
