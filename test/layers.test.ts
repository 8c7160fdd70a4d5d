import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { cleanUp, PROJECT, scratchFolder } from './support/basics.js';
import { Process } from './support/process.js';

const FACADE = 'libs/facades/mapping';

const REFUSED = [
  [FACADE, "import { x } from '#service';", 'may import only #protocol, #base'],
  [FACADE, "import type { X } from '#config';", 'may import only #protocol, #base'],
  [FACADE, "export * from '#base/disk';", 'may import only #protocol, #base'],
  [FACADE, "await import('#store');", 'may import only #protocol, #base'],
  [FACADE, "type X = import('#agent').Log;", 'may import only #protocol, #base'],
  [FACADE, "import { x } from '../../runtime/run.js';", 'Import libs/runtime by its # name'],
  [FACADE, "import { Redis } from 'ioredis';", 'Only libs/store may import ioredis'],
  ['libs/store', "import { x } from '#runtime';", 'libs/store may import only'],
  ['libs/service', "import type { Response } from 'express';", 'Only apps/api may import express'],
  ['libs/tools', "import { x } from '#runtime';", 'libs/runtime stands above libs/tools'],
  ['libs/agent', "import { readFile } from 'node:fs';", 'libs/agent does no I/O'],
  ['libs/unlisted', "import { x } from '#base';", 'needs a place in the order of folders'],
].map(([folder, code, message], index) => ({ file: `${folder}/${index}.ts`, code, message }));

const ALLOWED = { file: `${FACADE}/allowed.ts`, code: "import { Job } from '#protocol';" };

let problems;

beforeAll(async () => {
  const project = scratchFolder();
  for (const file of ['.oxlintrc.json', 'package.json', 'scripts/lint-layers.js']) {
    cpSync(join(PROJECT, file), join(project, file));
  }
  for (const { file, code } of [...REFUSED, ALLOWED]) {
    mkdirSync(dirname(join(project, file)), { recursive: true });
    writeFileSync(join(project, file), code);
  }
  const oxlint = join(PROJECT, 'node_modules/.bin/oxlint');
  const linter = new Process([process.execPath, oxlint, '--format=json', 'libs'], project);
  await linter.exited;
  problems = JSON.parse(linter.stdout).diagnostics.filter(({ code }) => code === 'errand(layers)');
});
afterAll(cleanUp);

const messagesFor = (file) =>
  problems.filter(({ filename }) => filename === file).map(({ message }) => message);

test.each(REFUSED)('the linter refuses $code in $file', ({ file, message }) => {
  expect(messagesFor(file)).toEqual([expect.stringContaining(message)]);
});

test('a facade may import the protocol', () => {
  expect(messagesFor(ALLOWED.file)).toEqual([]);
});
