import { chmodSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { describeProgress, fold, messageEntry } from '#agent';
import { JobRequest } from '#protocol';
import { cleanUp } from '../../test/support/basics.js';
import { startForge } from '../../test/support/forges/index.js';
import { git } from '../../test/support/git-server.js';
import { DONE, sh, startTestModel } from '../../test/support/model.js';
import { openRuntime } from '../../test/support/runtime.js';
import { validateRequest } from './index.js';

const TOKEN = 'token-that-can-write';
const LINES = 'one\ntwo\nthree\nfour\nfive\nsix\n';

let model;
let runtime;
let forge;

beforeAll(async () => {
  model = await startTestModel();
  const files = {
    '.gitattributes': '*.bat text eol=crlf\n',
    'app.txt': LINES,
    'lock.txt': LINES,
    'old.txt': 'old\n',
    'run.bat': 'echo one\n',
    'tests/a.txt': 'a\n',
  };
  forge = await startForge('github', files, { token: TOKEN });
  runtime = await openRuntime({ ERRAND_MODEL_URL: model.url, ERRAND_ALLOW_HOSTS: forge.host });
});
afterEach(() => {
  forge.gitWeather.clear();
  forge.weather = (_, answer) => answer();
});
afterAll(cleanUp);

/** Runs a job whose model runs one command. It pushes to the branch that is named as its session. */
async function play(session, command, { repo, push = {}, ...fields } = {}, more = {}) {
  const { prompt } = model.play(...(command ? [sh(command)] : []), DONE);
  const request = {
    prompt,
    track_changes: true,
    repo: { url: forge.url, token: TOKEN, ...repo },
    ...(push && { push: { branch: session, ...push } }),
    ...fields,
  };
  const ran = await runtime.run(request, { session, ...more });
  const { pushed } = describeProgress(ran.log.state);
  const warnings = ran.data('warning').map(({ code }) => code);
  return { ...ran, request, pushed, warnings, error: ran.halt.error };
}

const remote = (...args) => git(forge.folder, args);
const changesOf = (commit) => remote('diff', '--name-status', `${commit}^`, commit).split('\n');
const hasBranch = (name) => remote('branch', '--list', name) !== '';
const pullsOf = (branch) => forge.pullRequests.filter((pull) => pull.branch === branch);
const refusal = (pattern) => ({
  code: 'push_failed',
  retryable: false,
  message: expect.stringMatching(pattern),
});

/** Adds a commit to a branch of the server, as a reviewer would. */
function review(branch, files) {
  remote('switch', '-q', branch);
  const commit = forge.commit(files);
  remote('switch', '-q', 'main');
  return commit;
}

/** Lets `act` answer the next request that carries a push. */
function onPush(act) {
  const weather = (request, response, answer) => {
    if (request.method !== 'POST' || !request.url.endsWith('receive-pack')) return answer();
    forge.gitWeather.delete(weather);
    return act(response, answer);
  };
  forge.gitWeather.add(weather);
}

test("one commit has the session's work, and nothing of the set-up's or of the workspace's git", async () => {
  const setup = { command: 'sed -i s/one/SETUP/ lock.txt; echo made > made.txt; rm -f old.txt' };
  const files = [{ path: 'tests/given.txt', content: 'given\n' }];
  const first = { setup, push: false };
  await play('work', 'echo new > "nëw file"; chmod +x app.txt', first, {
    loadFiles: async () => files,
  });
  const { halt, pushed, warnings, entries } = await play(
    'work',
    String.raw`sed -i s/six/MODEL/ lock.txt; echo more >> made.txt; printf 'echo two\r\n' >> run.bat
    ln -s app.txt link; echo test > tests/new.txt
    printf '#!/bin/sh\ntouch /workspace/hooked; exit 1\n' > .git/hooks/pre-push; chmod +x .git/hooks/*
    git remote set-url origin /nowhere; git -c user.name=m -c user.email=m@m commit -qam Mine
    grep -rs ${TOKEN.slice(0, -1)}[e] . /proc/*/environ || echo none`,
    {
      check: { command: 'true', protect: ['tests/'], allow_new: true },
      push: { author: { name: 'Bot', email: 'bot@example.com' }, pull_request: { draft: true } },
    },
  );
  expect([halt.status, warnings]).toEqual(['completed', ['not_pushed']]);
  expect(entries.find(({ type }) => type === 'tool.ended').data.output).toMatch(/^none$/m);
  const [pull, ...others] = pullsOf('work');
  expect([pull, others]).toMatchObject([{ base: 'main', draft: true }, []]);
  expect(pushed).toEqual({
    branch: 'work',
    commit: remote('rev-parse', 'work'),
    pull_request_url: pull.url,
  });
  expect(remote('log', '--format=%an <%ce>', 'main..work')).toBe('Bot <bot@example.com>');
  expect(changesOf('work')).toEqual([
    'M\tapp.txt',
    'A\tlink',
    'M\tlock.txt',
    'A\t"n\\303\\253w file"',
    'M\trun.bat',
    'A\ttests/given.txt',
    'A\ttests/new.txt',
  ]);
  expect(remote('show', 'work:lock.txt')).toBe(LINES.replace('six', 'MODEL').trim());
  expect(remote('show', 'work:run.bat')).toBe('echo one\necho two');
  expect(remote('ls-tree', '--format=%(objectmode)', 'work', 'app.txt', 'link')).toBe(
    '100755\n120000',
  );

  expect((await play('work', '', { push: { pull_request: {} } })).pushed).toBeNull();
  const clash = await play('work', 'sed -i s/SETUP/MINE/ lock.txt');
  expect(clash.error).toEqual(refusal(/set-up changed lock\.txt/));
});

test('a branch that is set back in the moment of the push is not moved forward again', async () => {
  await play('race', 'echo a > a');
  const weather = (request, _, answer) => {
    if (request.url.includes('service=git-receive-pack')) remote('branch', '-f', 'race', 'main');
    return answer();
  };
  forge.gitWeather.add(weather);
  expect((await play('race', 'echo b > b')).error).toEqual(refusal(/has lost some/));
  expect(remote('rev-parse', 'race')).toBe(remote('rev-parse', 'main'));
});

test('the default branch and workflows need to be allowed, and the patch is kept', async () => {
  const toMain = (command, allow) => play('allow', command, { push: { branch: 'main', allow } });
  const before = remote('rev-parse', 'main');
  const refused = await toMain('echo stages: > .gitlab-ci.yml', ['workflows']);
  expect(refused.error).toEqual(refusal(/main is the default branch/));
  const patch = join(runtime.foldersOf('allow').repo, 'patches', `${refused.id}.since-job.patch`);
  expect(readFileSync(patch, 'utf8')).toContain('+stages:');
  expect((await toMain('', ['default_branch'])).error).toEqual(
    refusal(/workflows: \.gitlab-ci\.yml/),
  );
  const { pushed } = await toMain('', ['default_branch', 'workflows']);
  expect(remote('rev-list', `${before}..main`)).toBe(pushed.commit);
});

test("an earlier job's secret is not pushed or quoted, though the session keeps no copy of it", async () => {
  const secret = 'hunter2-hunter2';
  await play('secret', 'echo "$KEY" > ~/key', {
    env: { KEY: secret, MODE: 'production' },
    push: false,
  });
  const { repo } = runtime.foldersOf('secret');
  expect(readFileSync(join(repo, 'history.json'), 'utf8')).not.toContain(secret);
  const leak = await play(
    'secret',
    String.raw`echo fine > a; (printf '\0'; cat ~/key) > b.bin; echo fine > c`,
  );
  expect(leak.error).toEqual(refusal(/masked value, in b\.bin\./));
  expect(hasBranch('secret')).toBe(false);

  const { prompt } = model.play(sh('rm b.bin; echo production > c'), {
    text: `I removed ${secret}.`,
  });
  await play('secret', '', {
    prompt,
    plain_env: { MODE: 'production' },
    push: { pull_request: {} },
  });
  expect(changesOf('secret')).toEqual(['A\ta', 'A\tc']);
  expect(pullsOf('secret')[0].body).not.toContain(secret);
});

test('a protected file that a failed job changed is not pushed by a later one', async () => {
  const check = { command: 'true', protect: ['tests/'] };
  const cheat = await play('protect', 'echo x > tests/a.txt', {
    check,
    limits: { fix_attempts: 1 },
  });
  expect(cheat.error.code).toBe('check_failed');
  for (const fields of [{}, { check }]) {
    expect((await play('protect', '', fields)).error).toEqual(refusal(/forbids: tests\/a\.txt/));
  }
  await play('protect', 'echo meant > tests/a.txt');
  expect(remote('show', 'protect:tests/a.txt')).toBe('meant');
});

test("a fault and a lost reply are outlasted, and the commit is found under a reviewer's", async () => {
  onPush((response) => {
    response.writeHead(503).end();
    onPush(async (second, answer) => {
      await answer({ isLost: true });
      review('flaky', { 'quick.txt': 'First!\n' });
      second.destroy();
    });
  });
  const { halt, pushed, warnings } = await play('flaky', 'echo a > a');
  expect([halt.status, warnings]).toEqual(['completed', ['push_delayed']]);
  expect(remote('rev-list', 'main..flaky^')).toBe(pushed.commit);
});

test('resumed after any entry of its push, a job has one commit and one pull request', async () => {
  const drain = new AbortController();
  onPush((response) => {
    drain.abort();
    response.writeHead(502).end();
  });
  const paused = await play(
    'resume',
    'echo a > a',
    { push: { pull_request: {} } },
    { drain: drain.signal },
  );
  expect([paused.halt.status, hasBranch('resume')]).toEqual(['paused', false]);
  const resume = (past) => runtime.run(paused.request, { id: paused.id, session: 'resume', past });

  const { entries } = await resume(paused.entries);
  const start = entries.findIndex(({ type }) => type === 'push.started');
  for (let length = start + 1; length <= entries.length; length++) {
    const { halt, data, log } = await resume(entries.slice(0, length));
    const tip = { branch: 'resume', commit: remote('rev-list', 'main..resume') };
    expect([halt.status, data('push.started'), data('push.ended')]).toEqual([
      'completed',
      [tip],
      [tip],
    ]);
    expect(pullsOf('resume').map(({ url }) => url)).toEqual([log.state.pushed.pull_request_url]);
  }
});

test("a message holds the commit back, and a push that hangs ends at the job's time limit", async () => {
  const { prompt } = model.play(sh('echo a > a'), DONE);
  const request = {
    prompt,
    track_changes: true,
    repo: { url: forge.url, token: TOKEN },
    push: { branch: 'slow' },
  };
  const onEntry = ({ type }, log) => {
    if (type === 'push.started')
      log.append(messageEntry({ text: 'Wait.', images: [], interrupt: false }, 'test'));
  };
  const { halt, entries } = await runtime.run(request, { session: 'slow', onEntry });
  expect([halt.status, hasBranch('slow')]).toEqual(['paused', false]);

  const past = entries.slice(0, -1);
  onPush(() => undefined);
  const limits = { seconds: fold(past).runningMs / 1000 + 0.3 };
  const late = await runtime.run({ ...request, limits }, { session: 'slow', past });
  expect(late.halt.error).toMatchObject({
    code: 'time_limit',
    message: expect.stringMatching(/its push/),
  });
});

test('a token that the forge refuses fails the job before the model is asked', async () => {
  forge.weather = () => ({ status: 401, body: { message: 'Bad credentials' } });
  const { error, log } = await play('early', 'echo a > a', { push: { pull_request: {} } });
  expect([error, log.state.step]).toEqual([refusal(/Bad credentials/), 0]);
  expect(existsSync(join(runtime.foldersOf('early').workspace, '.git'))).toBe(false);
});

test('a token that may only read, a wrong one and a host that is not allowed are each named', async () => {
  forge.gitWeather.add((request, response, answer) =>
    request.url.includes('receive-pack') ? response.writeHead(403).end() : answer(),
  );
  const readOnly = await play('rights', 'echo a > a');
  expect(readOnly.error).toEqual(refusal(/403\nCheck that repo\.token may write/));
  const wrong = await play('rights', '', { repo: { token: 'wrong-token' } });
  expect(wrong.error).toEqual(refusal(/The server refuses repo\.token/));
  const unlisted = await play('unlisted', '', { repo: { url: model.url } });
  expect(unlisted.error.message).toMatch(/listed exactly in ERRAND_ALLOW_HOSTS/);
});

test.each([
  [{ repo: undefined }, /needs repo,/],
  [{ dry_run: true }, /dry_run/],
  [{ track_changes: false }, /track_changes/],
  [{ push: { branch: 'b', pull_request: {} } }, /needs repo\.token/],
  [{ push: { branch: '-f' } }, /short name/],
  [{ push: { branch: 'a:b' } }, /short name/],
  [{ push: { branch: '+a' } }, /short name/],
  [{ push: { branch: 'refs/tags/v1' } }, /short name/],
  [{ push: { branch: 'HEAD' } }, /short name/],
])('%j is refused', async (fields, message) => {
  const request = { prompt: 'Go.', repo: { url: forge.url }, push: { branch: 'b' }, ...fields };
  const validate = async () =>
    validateRequest(runtime.services.config, {}, JobRequest.parse(request));
  await expect(validate()).rejects.toThrow(message);
});

describe('longer stories', () => {
  test('a moved branch is left alone, and a sync lets the session push on top or merge', async () => {
    const first = await play('review', 'sed -i s/one/1/ app.txt', {
      push: { message: '# Fix\n\nOne.' },
    });
    expect(remote('log', '-1', '--format=%B', 'review')).toBe('# Fix\n\nOne.');
    const theirs = review('review', { 'review.txt': 'Please.\n' });
    const late = await play('review', 'sed -i s/six/6/ app.txt');
    expect([late.error, late.pushed]).toEqual([refusal(/has not seen.*repo\.sync/), null]);
    expect(remote('rev-parse', 'review')).toBe(theirs);

    const synced = await play('review', '', { repo: { ref: 'review', sync: true } });
    expect(remote('rev-list', 'main..review').split('\n')).toEqual([
      synced.pushed.commit,
      theirs,
      first.pushed.commit,
    ]);
    expect(changesOf('review')).toEqual(['M\tapp.txt']);

    const main = forge.commit({
      '.github/workflows/ci.yml': 'on: push\n',
      'app.txt': LINES.replace('one', 'I'),
    });
    const marked = await play('review', '', { repo: { ref: 'main', sync: true } });
    expect(marked.error).toEqual(refusal(/still marked in app\.txt/));
    const undone = await play('review', 'echo resolved > app.txt; mv .github ~');
    expect(undone.error).toEqual(refusal(/workflows: \.github\/workflows\/ci\.yml\./));
    await play('review', 'mv ~/.github .');
    expect(remote('log', '-1', '--format=%P', 'review')).toBe(`${synced.pushed.commit} ${main}`);
    expect(remote('diff', '--name-only', 'main', 'review')).toBe('app.txt\nreview.txt');
    forge.commit({ 'app.txt': LINES });
  });

  test("a server's refusal is final and quoted, and a failed pull request is made up for", async () => {
    const hook = join(forge.folder, '.git/hooks/pre-receive');
    mkdirSync(join(hook, '..'), { recursive: true });
    writeFileSync(hook, `#!/bin/sh\necho "Not with ${TOKEN}."; exit 1`);
    chmodSync(hook, 0o755);
    const push = { pull_request: {} };
    const refused = await play('refused', 'echo a > a', { push }).finally(() => rmSync(hook));
    expect([refused.error, refused.warnings]).toEqual([refusal(/Not with \*\*\*\./), []]);

    forge.weather = ({ route }, answer) =>
      route.startsWith('POST') ? { status: 403, body: { message: 'Read only.' } } : answer();
    const half = await play('refused', '', { push });
    expect(half.error).toEqual(refusal(/^refused is pushed\..*Read only/));
    expect(half.pushed).toMatchObject({
      commit: remote('rev-parse', 'refused'),
      pull_request_url: null,
    });

    forge.weather = ({ route }, answer) => {
      const reply = answer();
      return route.startsWith('POST') ? 'drop' : reply;
    };
    const { pushed, warnings } = await play('refused', '', { push });
    expect([warnings, pullsOf('refused').length]).toEqual([['push_delayed'], 1]);
    expect(pushed).toEqual({ ...half.pushed, pull_request_url: pullsOf('refused')[0].url });
  });

  test('a cancelled push says whether its commit arrived, and opens no pull request', async () => {
    async function cancelDuring(command, reachesServer) {
      const stop = new AbortController();
      onPush(async (_, answer) => {
        if (reachesServer) await answer({ isLost: true });
        stop.abort();
      });
      const ran = await play(
        'cancel',
        command,
        { push: { pull_request: {} } },
        { signal: stop.signal },
      );
      expect(ran.halt).toEqual({ status: 'cancelled' });
      return ran;
    }
    expect(await cancelDuring('echo a > a', false)).toMatchObject({
      pushed: null,
      warnings: ['push_unconfirmed'],
    });
    const { pushed, warnings } = await cancelDuring('', true);
    expect([pushed.commit, warnings]).toEqual([remote('rev-list', 'main..cancel'), []]);
    expect(pullsOf('cancel')).toEqual([]);
  });
});
