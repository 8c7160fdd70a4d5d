import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { reloading } from './reloading.js';

afterAll(cleanUp);

test('a file that an editor empties between the look and the reading is not taken', () => {
  const file = join(scratchFolder(), 'agent.yaml');
  writeFileSync(file, 'tools: []');
  const saves = ['', 'tools: [sh]'];
  function load() {
    if (saves.length === 2) writeFileSync(file, saves.shift());
    return readFileSync(file, 'utf8');
  }
  const current = reloading('tools: []', { load, listFiles: () => [file], warn() {} });
  expect([current(), current()]).toEqual(['tools: []', 'tools: []']);
  writeFileSync(file, saves[0]);
  expect(current()).toBe('tools: [sh]');
});
