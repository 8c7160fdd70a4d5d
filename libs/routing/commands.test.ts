import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { cleanUp, scratchFolder } from '../../test/support/basics.js';
import { initRouting } from './index.js';

afterAll(cleanUp);

test("no link in a stranger's folder makes it write elsewhere", () => {
  const [linkedFiles, linkedFolder, outside] = [scratchFolder(), scratchFolder(), scratchFolder()];
  writeFileSync(join(outside, 'mine'), 'Mine.');
  mkdirSync(join(linkedFiles, 'LLMRoutingRules'));
  symlinkSync(join(outside, 'mine'), join(linkedFiles, 'LLMRoutingRules/README.md'));
  symlinkSync(join(outside, 'new'), join(linkedFiles, 'LLMRoutingRules/rules.json'));
  symlinkSync(outside, join(linkedFolder, 'LLMRoutingRules'));

  initRouting({ cwd: linkedFiles, language: 'en' });
  expect(() => initRouting({ cwd: linkedFolder, language: 'en' })).toThrow(/is a link/);
  expect([readdirSync(outside), readFileSync(join(outside, 'mine'), 'utf8')]).toEqual([
    ['mine'],
    'Mine.',
  ]);
});
