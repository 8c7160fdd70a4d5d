import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { cleanUp, until } from '../../../test/support/basics.js';
import { git, type GitServer, startGitServer } from '../../../test/support/git-server.js';
import { startSite } from '../../../test/support/web.js';
import { type Bench, startSandbox } from '../../../test/support/workspace.js';
import {
  changedSince,
  cloneRepo,
  fingerprint,
  patchPath,
  RepoError,
  type RepoSource,
  type Site,
  snapshot,
  writeDiff,
} from '../index.js';

const TOKEN = "s3cret-$(x)'%s";
const { signal } = new AbortController();
let bench: Bench;
let server: GitServer;

beforeAll(async () => {
  bench = await startSandbox();
  server = await startGitServer(
    {
      '.gitignore': '*.log\nbuild/\n.env\n',
      '.gitattributes': '*.bat text eol=crlf\n*.txt filter=spy diff=spy\n*.bin diff\n',
      'a.txt': 'one\n',
      'old.txt': 'moved\n',
      'kept.log': 'tracked, though ignored\n',
      'dos.txt': 'one\r\ntwo\r\n',
      'run.bat': 'one\r\ntwo\r\n',
      'data.bin': Buffer.from([0, 1, 2, 255]),
      'run.sh': 'true\n',
      'tests/a.py': 'assert False\n',
      'tests/want.log': 'wanted\n',
      turns: 'into a folder\n',
    },
    { token: TOKEN },
  );
});
afterAll(cleanUp);

async function newSite({ sandbox, newWorkspace } = bench): Promise<Site> {
  const workspace = await newWorkspace();
  return { sandbox, workspace, folder: join(dirname(workspace.root), 'repo') };
}

function clone(site: Site, source: Partial<RepoSource> = {}, allow = [server.host], stop = signal) {
  return cloneRepo(site, { url: server.url, token: TOKEN, ...source }, { allow }, stop);
}

async function clonedSite() {
  const site = await newSite();
  await clone(site);
  return site;
}

async function sh({ sandbox, workspace }: Site, script: string) {
  const command = `set -e\n${script}`;
  const { exitCode, output } = await sandbox.run({
    command,
    workspace: workspace.root,
    seconds: 60,
  });
  if (exitCode !== 0) throw new Error(output);
  return output;
}

async function runJob(site: Site, job: string, script: string) {
  const baseline = await snapshot(site, signal);
  await sh(site, script);
  const changes = await writeDiff(site, { baseline, job }, signal);
  return changes.map(({ path, change }) => `${change} ${path}`);
}

function patchOf(site: Site, job: string, since: 'job' | 'clone' = 'job') {
  return readFileSync(patchPath(site.folder, job, since));
}

function expectSameFiles(site: Site, folder: string) {
  const args = ['-r', '--no-dereference', '-x', '.git', site.workspace.root, folder];
  expect(spawnSync('diff', args, { encoding: 'utf8' })).toMatchObject({ status: 0, stdout: '' });
}

describe('cloneRepo', () => {
  test('gives a normal, shallow checkout, and leaves the token nowhere', async () => {
    const commit = server.commit({});
    const site = await newSite();
    expect(await clone(site)).toEqual({ url: server.url, ref: 'main', commit });
    expect(await sh(site, 'git status -sb; git rev-list --count HEAD')).toBe(
      '## main...origin/main\n1\n',
    );
    expect(spawnSync('grep', ['-r', 's3cret', dirname(site.folder)]).status).toBe(1);
    expect(readdirSync(site.workspace.staging)).toEqual([]);
  });

  test('takes a branch, a tag, a commit or a pull request', async () => {
    const commit = server.commit({});
    git(server.folder, ['branch', 'fix/é']);
    git(server.folder, ['tag', '-am', 'One', 'v1']);
    git(server.folder, ['update-ref', 'refs/pull/7/head', commit]);
    server.commit({});
    for (const ref of ['fix/é', 'v1', commit, 'pull/7/head']) {
      const site = await newSite();
      expect(await clone(site, { ref })).toEqual({ url: server.url, ref, commit });
      expect((await sh(site, 'git branch --show-current')).trim()).toBe(ref === 'fix/é' ? ref : '');
    }
  });

  test('says why it fails, and leaves the workspace empty', async () => {
    const site = await newSite();
    const failures: [Partial<RepoSource>, RegExp][] = [
      [{ token: 'wrong' }, /Authentication failed/],
      [{ token: undefined }, /asks for a token/],
      [{ token: 'a\nb' }, /one line/],
      [{ ref: 'gone' }, /couldn't find remote ref gone/],
      [{ ref: '--upload-pack=x' }, /repo.ref must/],
      [{ url: `${server.url}-gone` }, /not found/],
      [{ url: `file://${server.folder}` }, /http or https/],
      [{ url: `http://me:pw@${server.host}/project` }, /Use repo.token/],
    ];
    for (const [source, why] of failures) await expect(clone(site, source)).rejects.toThrow(why);
    expect(readdirSync(site.workspace.root)).toEqual([]);
  });

  test('masks a token that the server repeats', async () => {
    const { url, host } = await startSite((_, response) =>
      response.writeHead(403, { 'content-type': 'text/plain' }).end(`${TOKEN} has expired`),
    );
    await expect(clone(await newSite(), { url }, [host])).rejects.toThrow('*** has expired');
  });

  test.each(['bwrap', 'none'] as const)('keeps the address rule with sandbox %s', async (mode) => {
    const site = await newSite(mode === 'bwrap' ? bench : await startSandbox({ mode }));
    const before = server.authorizations.length;
    await expect(clone(site, {}, ['*'])).rejects.toThrow(/has a loopback address/);
    await expect(clone(site, {}, [])).rejects.toThrow(/no host is allowed/);
    expect(server.authorizations).toHaveLength(before);
    await clone(site);
    expect(await runJob(site, 'job', 'echo two >> a.txt')).toEqual(['modified a.txt']);
  });

  test('follows a redirect to an allowed host, without the token', async () => {
    const open = await startGitServer({ 'b.txt': 'b' });
    const { url, host } = await startSite((request, response) =>
      request.headers.authorization
        ? response.writeHead(301, { location: open.url + request.url }).end()
        : response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end(),
    );
    const site = await newSite();
    await expect(clone(site, { url }, [host])).rejects.toThrow(/not an allowed host/);
    await clone(site, { url }, [host, open.host]);
    expect(await sh(site, 'cat b.txt')).toBe('b');
    expect(new Set(open.authorizations)).toEqual(new Set([undefined]));
  });

  test('reuses its own checkout, and nothing else', async () => {
    const site = await newSite();
    const first = await clone(site);
    await sh(site, 'echo mine > a.txt; rm -rf .git');
    server.commit({});
    expect(await clone(site, { url: `${server.url}.git`, ref: 'refs/heads/main' })).toEqual(first);
    await expect(clone(site, { ref: 'v2' })).rejects.toThrow(/at main, not v2/);
    await expect(clone(site, { url: `${server.url}2` })).rejects.toThrow(/another repository/);
    expect(await sh(site, 'cat a.txt')).toBe('mine\n');

    const other = await newSite();
    await sh(other, 'touch notes');
    await expect(clone(other)).rejects.toThrow(/other files/);
  });

  test('can be repeated after it was cut short', async () => {
    const site = await newSite();
    const silent = await startSite(() => undefined);
    const stop = new AbortController();
    const cut = clone(site, { url: silent.url }, [silent.host], stop.signal);
    await until(() => silent.requests.length);
    stop.abort(new Error('cancelled'));
    await expect(cut).rejects.toThrow('cancelled');
    const first = await clone(site);

    // As after a crash just after, then just before, the checkout took its place.
    const record = join(site.folder, 'origin.json');
    const pending = JSON.stringify({ ...JSON.parse(readFileSync(record, 'utf8')), pending: true });
    writeFileSync(record, pending);
    expect(await clone(site)).toEqual(first);
    writeFileSync(record, pending);
    await sh(site, 'rm -rf .git* *; touch uploaded');
    await expect(clone(site)).rejects.toThrow(/other files/);
  });
});

describe('writeDiff', () => {
  test('gives patches that apply, for every kind of file', async () => {
    const site = await clonedSite();
    const script = String.raw`
      rm a.txt turns; mkdir turns; touch turns/empty; mv old.txt new.txt; chmod +x run.sh
      printf '\0\377' >> data.bin; printf 'three\r\n' | tee -a dos.txt >> run.bat
      ln -s /nowhere link; printf 'no newline \351' > 'é "名".txt'; echo more >> kept.log
      touch ':(top)x' "$(printf 'z\377\nz')"`;
    expect(await runJob(site, 'one', script)).toEqual([
      'added :(top)x',
      'deleted a.txt',
      'modified data.bin',
      'modified dos.txt',
      'modified kept.log',
      'added link',
      'added new.txt',
      'deleted old.txt',
      'modified run.bat',
      'modified run.sh',
      'deleted turns',
      'added turns/empty',
      'added z\uFFFD\nz',
      'added é "名".txt',
    ]);
    await sh(site, 'echo between jobs > uploaded');
    expect(await runJob(site, 'two', 'echo again >> new.txt')).toEqual(['modified new.txt']);
    const whole = server.freshClone(patchOf(site, 'two', 'clone'));
    expectSameFiles(site, whole);
    expect(git(whole, ['diff', '--summary', 'run.sh'])).toMatch(/100644 => 100755/);
    await sh(site, 'rm uploaded');
    expectSameFiles(site, server.freshClone(patchOf(site, 'one'), patchOf(site, 'two')));
  });

  test("honours .gitignore, and nothing of the workspace's own git", async () => {
    const site = await clonedSite();
    const script = `
      commit() { git add .; git -c user.name=m -c user.email=m@example.com commit -qm Change; }
      echo two >> a.txt; commit
      mkdir build; touch build/out new.log hidden; mkfifo pipe; echo hidden > .git/info/exclude
      git init -q inner; (cd inner; touch file inner.log; commit)
      git config filter.spy.clean 'echo filtered'; git config diff.spy.textconv false
      touch .git/index.lock`;
    const changes = ['modified a.txt', 'added hidden', 'added inner/file'];
    expect(await runJob(site, 'one', script)).toEqual(changes);
    expect(patchOf(site, 'one').toString()).toContain(' one\n+two\n');
    expect(await runJob(site, 'two', 'rm -rf .git inner/.git')).toEqual([]);
    expect(patchOf(site, 'two')).toHaveLength(0);
  });

  test('leaves a submodule as it is', async () => {
    const parent = await startGitServer({ a: 'a' });
    git(parent.folder, ['update-index', '--add', '--cacheinfo', `160000,${'1'.repeat(40)},sub`]);
    git(parent.folder, ['commit', '-m', 'Add a submodule']);
    const site = await newSite();
    await clone(site, { url: parent.url }, [parent.host]);
    expect(await runJob(site, 'one', 'touch sub/file b')).toEqual(['added b']);
    expect(patchOf(site, 'one', 'clone').toString()).not.toContain('sub');
  });

  test('starts from the first baseline where there is no repository', async () => {
    const site = await newSite();
    expect(await runJob(site, 'one', 'echo a > a')).toEqual(['added a']);
    expect(await runJob(site, 'two', 'echo b > b')).toEqual(['added b']);
    expect(patchOf(site, 'two', 'clone').toString()).toMatch(/\+a\n[^]*\+b\n/);
  });

  test('stores nothing for a stale claim, or if a file cannot be read', async () => {
    const site = await newSite();
    await expect(runJob(site, 'job', 'echo a > a; chmod 0 a')).rejects.toThrow(/"a".*denied/);
    await sh(site, 'rm a');
    const baseline = await snapshot(site, signal);
    rmSync(site.workspace.staging, { recursive: true });
    await expect(writeDiff(site, { baseline, job: 'job' }, signal)).rejects.toThrow(/ENOENT/);
    expect(existsSync(patchPath(site.folder, 'job', 'job'))).toBe(false);
  });
});

describe('protected files', () => {
  async function changedBy(site: Site, globs: string[], script: string) {
    const pinned = await fingerprint(site, globs, signal);
    await sh(site, script);
    return changedSince(site, globs, JSON.parse(JSON.stringify(pinned)), signal);
  }

  test('are watched whatever the timestamps and later ignore rules say', async () => {
    const site = await clonedSite();
    await sh(site, 'echo A=1 > .env; touch tests/earlier.log');
    const script = `
      cp -p tests/a.py /tmp/a; echo 'assert True ' > tests/a.py; touch -r /tmp/a tests/a.py
      echo conftest.py >> .gitignore; touch tests/conftest.py tests/free.md; git init -q tests
      mkdir tests/build; touch tests/build/cache
      echo x | tee .env a.txt tests/want.log tests/earlier.log`;
    expect(await changedBy(site, ['./tests/**', '!*.md', '/.env'], script)).toEqual([
      '.env',
      'tests/a.py',
      'tests/conftest.py',
      'tests/want.log',
    ]);
  });

  test('need no repository, and a link is not the folder it replaces', async () => {
    const site = await newSite();
    await sh(site, 'mkdir tésts; echo a > tésts/a.py');
    const caches = 'mkdir tésts/__pycache__; touch tésts/__pycache__/a.pyc';
    expect(await changedBy(site, ['tésts/'], caches)).toEqual([]);
    expect(await changedBy(site, ['tésts/'], 'mv tésts x; ln -s x tésts')).toEqual(['tésts/a.py']);
  });

  test.each(['', 'a\nb', '../x', `${'*a'.repeat(30)}b`])('refuse the glob %j', async (glob) => {
    await expect(fingerprint(await newSite(), [glob], signal)).rejects.toThrow(RepoError);
  });
});
