import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { MB } from '#base/disk';
import { createLogger, createMetrics } from '#base/telemetry';
import { Disk, guardSession, measureFolder } from '#workspace';
import {
  cleanUp,
  onCleanup,
  processesWith,
  scratchFolder,
  uniqueSleep,
  until,
} from '../../test/support/basics.js';
import { startGitServer } from '../../test/support/git-server.js';
import { DONE, sh, startTestModel } from '../../test/support/model.js';
import { openRuntime } from '../../test/support/runtime.js';
import { Watch } from '../workspace/disk/watch.js';
import { guardDisk } from './guards.js';

/** This answers both `initialize` and `tools/list`. */
const ANY_RESULT = {
  protocolVersion: '2025-06-18',
  capabilities: { tools: {} },
  serverInfo: { name: 's', version: '1' },
  tools: [],
};

/** An MCP server without tools, which fills its workspace when it is told to. */
const serverScript = (mark) => `
(until [ -e go ]; do sleep 0.05; done; head -c 5M /dev/zero > big; ${mark}) &
sed -nu 's/.*"id":\\([0-9]*\\).*/{"jsonrpc":"2.0","id":\\1,"result":${JSON.stringify(ANY_RESULT)}}/p'`;

let model;

beforeAll(async () => {
  model = await startTestModel();
});
afterAll(cleanUp);
afterEach(() => void jest.restoreAllMocks());

/** A quota of 1 MB, by default while Redis is away. */
async function guardWithQuota({ workspace }, ledger = {}) {
  const logger = await createLogger('silent');
  const unknown = () => Promise.resolve(undefined);
  const dataFolder = scratchFolder();
  const disk = new Disk({
    dataFolder,
    workspaces: dataFolder,
    floorMb: 0,
    keys: () => [{ name: 'test', disk_mb: 1 }],
    ledger: { update: unknown, verify: unknown, addJob: unknown, ...ledger },
    logger,
    metrics: createMetrics(logger),
  });
  onCleanup(() => disk.close());
  return guardSession(disk, 'test', dirname(workspace));
}

/** As on a busy machine, work comes to its end before its watch has looked once. */
function skipLooks() {
  jest.spyOn(Watch.prototype, 'look').mockResolvedValue(undefined);
}

test('an MCP server that fills the disk between calls is stopped, and the job is told', async () => {
  const mark = uniqueSleep();
  const mcp = { s: { command: 'sh', args: ['-c', serverScript(mark)], sandbox: true } };
  const runtime = await openRuntime({ ERRAND_MODEL_URL: model.url }, { 'errand.yaml': { mcp } });
  const folders = runtime.foldersOf('s');
  const guard = await guardWithQuota(folders);
  const { prompt, requests } = model.play(async () => {
    expect(processesWith(mark)).not.toEqual([]);
    writeFileSync(join(folders.workspace, 'go'), '');
    await until(() => processesWith(mark).length === 0);
    return sh('rm big');
  }, DONE);
  const { data } = await runtime.run({ prompt }, { session: 's', disk: guard });
  const told = /MCP servers were stopped, because .*keys\.test\.disk_mb/;
  expect(data('warning')).toContainEqual({ code: 'mcp', message: expect.stringMatching(told) });
  expect(requests[1].messages.at(-1).content).toMatch(told);
  expect(existsSync(join(folders.workspace, 'big'))).toBe(false);
});

test('a background process that fills the disk between calls is stopped too', async () => {
  const mark = uniqueSleep();
  const runtime = await openRuntime({ ERRAND_MODEL_URL: model.url });
  const folders = runtime.foldersOf('s');
  const { prompt, requests } = model.play(
    sh(`(until [ -e go ]; do sleep 0.05; done; head -c 5M /dev/zero > big) & ${mark} &`),
    async () => {
      await until(() => processesWith(mark).length === 1);
      writeFileSync(join(folders.workspace, 'go'), '');
      await until(() => processesWith(mark).length === 0);
      return sh('rm big');
    },
    DONE,
  );
  await runtime.run({ prompt }, { session: 's', disk: await guardWithQuota(folders) });
  const told = /background processes.* were stopped, because .*keys\.test\.disk_mb/;
  expect(requests[2].messages.at(-1).content).toMatch(told);
  expect(existsSync(join(folders.workspace, 'big'))).toBe(false);
});

test('a call that had ended before it met a limit says so, lest it be repeated', async () => {
  const folders = (await openRuntime({ ERRAND_MODEL_URL: model.url })).foldersOf('s');
  mkdirSync(folders.workspace, { recursive: true });
  const send = {
    run() {
      writeFileSync(join(folders.workspace, 'receipt'), Buffer.alloc(2 * MB));
      return Promise.resolve({ status: 'ok', output: 'Sent.' });
    },
  };
  const { signal } = new AbortController();
  const { output } = await guardDisk(send, await guardWithQuota(folders)).run({}, { signal });
  expect(output).toMatch(/keys\.test\.disk_mb.*\nIt had already ended, with this output:\nSent\.$/);
});

test('a patch that would pass the quota is given up, and the job still ends', async () => {
  const runtime = await openRuntime({ ERRAND_MODEL_URL: model.url });
  const folders = runtime.foldersOf('s');
  const guard = await guardWithQuota(folders);
  const { prompt } = model.play(() => {
    writeFileSync(join(folders.workspace, 'noise'), randomBytes(8 * MB));
    // git's work stands if it ends before a look, so the step that stores the file does not end.
    const { sandbox } = runtime.services;
    const { open } = sandbox;
    sandbox.open = ({ command: [shell, flag, script, ...args], ...rest }) => {
      const held = `(${script}\n) && while [ $(du -sm objects | cut -f1) -gt 4 ]; do sleep 1; done`;
      return open({ ...rest, command: [shell, flag, held, ...args] });
    };
    return DONE;
  });
  const ran = await runtime.run({ prompt, track_changes: true }, { session: 's', disk: guard });
  expect(ran.halt.status).toBe('completed');
  expect(ran.data('warning')).toEqual([
    { code: 'diff_failed', message: expect.stringMatching(/keys\.test\.disk_mb/) },
  ]);
  expect(statSync(join(folders.workspace, 'noise')).size).toBe(8 * MB);
  expect((await measureFolder(folders.repo)).bytes).toBeLessThan(MB);
});

test('what a command writes to its home counts, and is taken back', async () => {
  const runtime = await openRuntime({ ERRAND_MODEL_URL: model.url });
  const folders = runtime.foldersOf('s');
  // It takes its room in one call, so it cannot be stopped while it is still a small file.
  const flood = 'fallocate -l 5M ~/big';
  // A little past its quota a command keeps its files. The next one does not.
  const { prompt } = model.play(sh('head -c 2M /dev/zero > ~/first'), sh(flood), DONE);
  const more = { session: 's', disk: await guardWithQuota(folders) };
  const [first, second] = (await runtime.run({ prompt }, more)).data('tool.ended');
  expect(first.output).toMatch(/disk_mb/);
  expect(second.output).toMatch(/disk_mb.*"~\/big" emptied/s);
  const failed = await runtime.run({ prompt, setup: { command: flood } }, more);
  expect(failed.halt.error.message).toMatch(/disk_mb/);
  expect((await measureFolder(folders.root)).bytes).toBeLessThan(3 * MB);
});

test('a clone past the quota that ends before any look is not put in place', async () => {
  const git = await startGitServer({ noise: randomBytes(MB) });
  const runtime = await openRuntime({ ERRAND_MODEL_URL: model.url, ERRAND_ALLOW_HOSTS: git.host });
  const folders = runtime.foldersOf('s');
  const count = async () => ({ sessions: (await measureFolder(folders.root)).bytes, jobs: 0 });
  const disk = await guardWithQuota(folders, { update: count, verify: count });
  skipLooks();
  const request = { prompt: model.play(DONE).prompt, repo: { url: git.url } };
  const { halt } = await runtime.run(request, { session: 's', disk });
  expect(halt.error).toMatchObject({
    code: 'setup_failed',
    message: expect.stringMatching(/disk_mb/),
  });
  expect(readdirSync(folders.workspace)).toEqual([]);
});

test('a set-up that ends before any look loses its flood in both homes', async () => {
  const runtime = await openRuntime({ ERRAND_MODEL_URL: model.url });
  const folders = runtime.foldersOf('s');
  const guard = await guardWithQuota(folders);
  const setUp = (command, disk) =>
    runtime.run({ prompt: model.play(DONE).prompt, setup: { command } }, { session: 's', disk });
  // The next hand-over replaces the copy of this file in the model's home, and the list of files.
  await setUp('echo a > ~/notes; head -c 2M /dev/zero > ballast');
  skipLooks();
  const failed = await setUp('echo b >> ~/notes; fallocate -l 5M ~/big', guard);
  expect(failed.halt.error.message).toMatch(/disk_mb.*"~\/big" emptied/s);
  expect((await measureFolder(folders.root)).bytes).toBeLessThan(3 * MB);
});
