import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { borrowWorkspace } from '#workspace';
import { cleanUp } from '../../../test/support/basics.js';
import { runSync } from '../../../test/support/process.js';
import { openToolbox, withoutPrograms } from '../../../test/support/toolbox.js';
import { startSandbox } from '../../../test/support/workspace.js';

const COMMIT = 'git -c user.name=t -c user.email=t@example.com commit -qm First';

let bench, root, use, say, sh;
beforeAll(async () => (bench = await startSandbox()));
beforeEach(async () => ({ root, use, say, sh } = await openToolbox(bench)));
afterAll(cleanUp);

test('a change goes from status to log, and names and messages stay text', async () => {
  const path = '-x $(touch y)';
  const inside = (command) => sh(`cd './${path}' && ${command}`);
  await sh(`git init -qb main './${path}'`);
  await inside("echo 1 > é; echo 1 > '--stat*'");
  expect(await say('git_status', { path })).toMatch(/^## .*main\n\?\? --stat\*\n\?\? é\n$/);

  const message = "--amend '$(touch z)'\n\n# body";
  expect(await use('git_commit', { path, message })).toMatchObject({ status: 'ok' });
  expect(await inside('git log --format=%an:%B')).toBe(`errand:${message}\n\n`);
  expect(await say('git_branch', { path })).toBe('* main\n');

  await inside("echo 2 > é; git add é; echo 3 > '--stat*'; git config user.name Set");
  expect(await say('git_diff', { path, staged: true })).toMatch(/b\/é\n.*\n-1\n\+2\n$/);
  expect(await say('git_diff', { path: `${path}/--stat*` })).toMatch(/-1\n\+3\n$/);
  expect(await say('git_diff', { path: `${path}/é` })).toBe('');

  await use('git_commit', { path, message: 'Second' });
  expect(await say('git_log', { path, count: 1 })).toMatch(/^\w+ Second\n$/);
  expect(await inside('git log -1 --format=%an; ls')).toBe('Set\n--stat*\né\n');
  expect(await use('git_commit', { path, message: 'Third' })).toEqual({
    status: 'error',
    output: expect.stringContaining('nothing to commit'),
    details: expect.objectContaining({ fault: 'exit_code', exit_code: 1 }),
  });
});

test("a repository's hook runs in the sandbox, and can refuse a commit", async () => {
  await sh(
    "git init -q; mkdir -p .git/hooks; cd .git/hooks; printf '#!/bin/sh\\nuname -n; exit 1' > pre-commit; chmod +x pre-commit",
  );
  expect(await say('git_commit', { message: 'm' })).toBe('sandbox\n[exit code 1]');
});

test('even with no sandbox, git stays in the workspace', async () => {
  const plain = await openToolbox(await startSandbox({ mode: 'none' }));
  expect(runSync(['git', 'init', '-q', join(plain.root, '..')]).code).toBe(0);
  expect(await plain.say('git_commit', { message: 'm' })).toMatch(/not a git repository/);
  expect(await plain.say('git_status', { path: '..' })).toMatch(/outside the workspace/);
});

test("in a session's workspace, a query starts one sandbox and a commit three", async () => {
  let started = 0;
  const box = await openToolbox(bench, {
    run: (command) => (started++, bench.sandbox.run(command)),
  });
  expect(await box.say('git_diff')).toMatch(/^fatal: not a git repository/);
  await box.sh('git init -q; touch a');
  const counts = [];
  for (const [name, input] of [['git_status'], ['git_diff'], ['git_commit', { message: 'm' }]]) {
    started = 0;
    expect(await box.use(name, input)).toMatchObject({ status: 'ok' });
    counts.push(started);
  }
  expect(counts).toEqual([1, 1, 3]);
});

test('a missing git is named', async () => {
  const bare = await openToolbox(bench, { run: withoutPrograms(bench) });
  expect(await bare.say('git_log')).toMatch(/needs the package git/);
});

test.each([
  ['new', 'true'],
  ['ignored', 'echo mem > .git/info/exclude'],
  ['staged', 'git add mem'],
  ['tracked', `git add mem; ${COMMIT}; echo 2 > mem/a`],
])('a commit leaves out a memory folder that is %s', async (_, prepare) => {
  const box = await openToolbox(bench, { memoryFolder: 'mem' });
  await box.sh(`git init -q; mkdir mem src; echo 1 | tee mem/a b src/c; ${prepare}`);
  expect(await box.use('git_commit', { message: 'm', path: 'src' })).toMatchObject({
    status: 'ok',
  });
  expect(await box.sh('git show --name-only --format=')).toBe('b\nsrc/c\n');
});

test("in the user's own subfolder, git finds the repository and commits only that folder", async () => {
  const box = await openToolbox(await startSandbox({ mode: 'none' }), { memoryFolder: 'mem' });
  borrowWorkspace(box.root);
  await box.sh(`git init -qb main ..; mkdir mem; echo 1 | tee mem/a old; git add .; ${COMMIT}
    rm old; echo 2 | tee mem/a mem/b new ../staged ../loose; git add ../staged`);
  expect(await box.say('git_status')).toMatch(/^## main\n[^]*\?\? new\n/);
  expect(await box.use('git_commit', { message: 'm' })).toMatchObject({ status: 'ok' });
  expect(await box.sh('git show --name-only --format=')).toBe('workspace/new\nworkspace/old\n');
  expect(await box.sh('git diff --cached --name-only')).toBe('staged\n');

  await box.sh('git init -q inner; touch inner/d');
  expect(await box.say('git_commit', { message: 'm', path: 'inner' })).toMatch(/100644 d\n/);
});

test.each([
  ['new', 'true'],
  ['staged', 'git add -A'],
])("another run's memory folder that is %s is neither shown nor committed", async (_, prepare) => {
  borrowWorkspace(root);
  await sh(`git init -qb main; mkdir -p lib/agent_memory 'a b/agent_memory/x' only/agent_memory/earlier/1
    echo 1 | tee lib/agent_memory/old.py 'a b/f'; git add .; ${COMMIT}
    echo 2 | tee lib/agent_memory/old.py lib/agent_memory/new.py 'a b/f'
    echo secret | tee 'a b/agent_memory/x/talk' 'a b/agent_memory/conversation.json' \
      only/agent_memory/earlier/1/conversation.json; ${prepare}`);
  const status = await say('git_status', { path: 'lib' });
  expect(status).toMatch(/a b\/f[^]*new\.py/);
  expect(status).not.toMatch(/talk|only|b\/agent_memory/);
  expect((await say('git_diff')) + (await say('git_diff', { staged: true }))).toMatch(
    /^(?![^]*secret)[^]*old\.py/,
  );
  expect(await use('git_commit', { message: 'm' })).toMatchObject({ status: 'ok' });
  expect(await sh('git show --name-only --format=')).toBe(
    'a b/f\nlib/agent_memory/new.py\nlib/agent_memory/old.py\n',
  );
});

test.each([
  ["a package in the user's directory", true, 'store.py'],
  ["a conversation in a session's workspace", false, 'conversation.json'],
])('a new folder named agent_memory is committed if it is %s', async (_, isBorrowed, name) => {
  if (isBorrowed) borrowWorkspace(root);
  await sh(`git init -q; mkdir -p src/agent_memory; touch src/agent_memory/${name}`);
  expect(await use('git_commit', { message: 'm' })).toMatchObject({ status: 'ok' });
  expect(await sh('git show --name-only --format=')).toBe(`src/agent_memory/${name}\n`);
});

test('a bare repository has a log', async () => {
  await sh(`git init -q; touch a; git add a; ${COMMIT}; git clone -q --bare . bare.git`);
  expect(await say('git_log', { path: 'bare.git' })).toMatch(/^\w+ First\n$/);
});
