// Real commands on real files, beside a disk whose free space the test sets.
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, jest, test } from '@jest/globals';
import { onAbort } from '#base';
import { MB, measureSpace } from '#base/disk';
import { createLogger, createMetrics } from '#base/telemetry';
import { cleanUp, gate, onCleanup, scratchFolder, until } from '../../../test/support/basics.js';
import { settleAbandonedWatches } from './abandoned.js';
import { Disk } from './disk.js';
import { markFileTime } from './file-clock.js';
import { guardSession } from './guard.js';

afterAll(cleanUp);

const never = new AbortController().signal;
const unknown = () => Promise.resolve(undefined);

async function openSession(keys = []) {
  const logger = await createLogger('silent');
  const dataFolder = scratchFolder();
  const workspace = join(dataFolder, 'session/workspace');
  fs.mkdirSync(workspace, { recursive: true });
  const space = { room: 5000 * MB };
  class SetDisk extends Disk {
    space() {
      return { room: space.room, freeBytes: space.room + 512 * MB, freeInodes: 0 };
    }
  }
  const ledger = { update: unknown, verify: unknown };
  const options = { dataFolder, workspaces: dataFolder, floorMb: 512, ledger, logger };
  const disk = new SetDisk({ ...options, keys: () => keys, metrics: createMetrics(logger) });
  onCleanup(() => disk.close());
  const guard = guardSession(disk, 'key', join(workspace, '..'));
  const sh = (line) => promisify(execFile)('sh', ['-c', line], { cwd: workspace });
  return {
    disk,
    space,
    options,
    guard,
    sh,
    watch: (work, writer = 'command') => guard.watch(writer, never, work),
    path: (name) => join(workspace, name),
    megabytes: (name) => fs.statSync(join(workspace, name)).size / MB,
  };
}

test('a command that writes on while another program fills the disk loses only what it added since', async () => {
  const { disk, space, sh, watch, megabytes } = await openSession();
  const stopped = watch(async () => {
    await sh('mkdir out; head -c 2M /dev/zero > out/result');
    space.room = -MB;
    await until(() => disk.suspects.size > 0);
    await sh('head -c 20M /dev/zero > late');
  });
  await expect(stopped).rejects.toThrow('taken back: "late" emptied.');
  expect(megabytes('out/result')).toBe(2);
});

test('just past a quota, a file that has taken the place of an older one is kept', async () => {
  const { sh, watch, path, megabytes } = await openSession([{ name: 'key', disk_mb: 1 }]);
  fs.writeFileSync(path('ballast'), Buffer.alloc(2 * MB));
  fs.writeFileSync(path('table.gz'), gzipSync(Buffer.alloc(3 * MB)));
  await expect(watch(() => sh('gunzip table.gz'))).rejects.toThrow(/disk_mb\)\.$/);
  expect(megabytes('table')).toBe(3);
});

test.each([
  ['git', 'repo/store/object', 'repo/store/index'],
  ['git', 'repo/store/object', 'workspace/notes'],
  ['command', 'workspace/flood', 'repo/store/index'],
  ['command', 'workspace/flood', 'memory/conversation.json'],
  ['command', 'workspace/flood', 'clean-copies/notes'],
  ['stage', 'setup-home/flood', 'home/.errand-setup'],
  ['stage', 'workspace/flood', 'check-homes/notes'],
])('past a quota, %s loses %s although %s has gone meanwhile', async (writer, made, gone) => {
  const { sh, watch, path } = await openSession([{ name: 'key', disk_mb: 1 }]);
  await sh(
    `cd ..; mkdir -p $(dirname ${gone} ${made}); echo a > ${gone}; head -c 2M /dev/zero > ballast`,
  );
  const stopped = watch(async () => {
    await sh(`cd ..; rm ${gone}; head -c 3M /dev/zero > ${made}`);
    // git's work stands if it comes to its end.
    throw new Error('Stopped.');
  }, writer);
  await expect(stopped).rejects.toThrow(/disk_mb.*emptied/);
  expect(fs.statSync(path(`../${made}`)).size).toBe(0);
});

/** A session that is just past its quota. */
async function openFullSession() {
  const session = await openSession([{ name: 'key', disk_mb: 1 }]);
  fs.writeFileSync(session.path('ballast'), Buffer.alloc(2 * MB));
  return session;
}

test('past a quota, a file made at the very start is new, and one made just before is not', async () => {
  const { watch, path, megabytes } = await openFullSession();
  for (let round = 0; round < 5; round++) {
    const name = `flood-${round}`;
    fs.writeFileSync(path(`kept-${round}`), Buffer.alloc(MB));
    const stopped = watch(async () => fs.writeFileSync(path(name), Buffer.alloc(MB)));
    await expect(stopped).rejects.toThrow(`taken back: "${name}" emptied.`);
    expect(megabytes(`kept-${round}`)).toBe(1);
  }
});

test('a mark of the file clock parts the files before it from those after it', async () => {
  const folder = scratchFolder();
  const make = (name) => {
    fs.writeFileSync(join(folder, name), '');
    return fs.statSync(join(folder, name)).birthtimeMs;
  };
  for (let round = 0; round < 20; round++) {
    const before = make(`before-${round}`);
    const mark = await markFileTime(folder);
    expect([before < mark, mark < make(`after-${round}`)]).toEqual([true, true]);
  }
});

test.each([
  ['an empty file', 'touch old'],
  ['an empty folder', 'mkdir old'],
  ['a link', 'ln -s ballast old'],
])('past a quota, removing %s does not save a flood', async (_, make) => {
  const { sh, watch } = await openFullSession();
  await sh(make);
  const stopped = watch(() => sh('rm -r old; head -c 3M /dev/zero > flood'));
  await expect(stopped).rejects.toThrow('"flood" emptied');
});

test('past a quota, a log that grows does not hide that an original has gone', async () => {
  const { sh, watch, path, megabytes } = await openFullSession();
  fs.writeFileSync(path('log'), 'a');
  fs.writeFileSync(path('table.gz'), gzipSync(Buffer.alloc(3 * MB)));
  const stopped = watch(() => sh('head -c 32K /dev/zero >> log; gunzip table.gz'));
  await expect(stopped).rejects.toThrow(/disk_mb\)\.$/);
  expect(megabytes('table')).toBe(3);
});

test.each([
  ['goes', 'true', 'rm original', 3],
  ['comes back', 'mv original ..', 'mv ../original .', 0],
])('an original that %s between the last look and the end counts', async (_, first, last, left) => {
  const { space, sh, watch, megabytes } = await openFullSession();
  await sh('echo a > original');
  const stopped = watch(async (signal) => {
    await sh(`${first}; head -c 3M /dev/zero > made`);
    space.room -= 3 * MB;
    await new Promise((resolve) => onAbort(signal, resolve));
    await sh(last);
  });
  await expect(stopped).rejects.toThrow(/disk_mb/);
  expect(megabytes('made')).toBe(left);
});

test('a background process is stopped for a file that it makes while its watch begins', async () => {
  const { disk, guard, path } = await openSession([{ name: 'key', disk_mb: 1 }]);
  const record = disk.record.bind(disk);
  jest.spyOn(disk, 'record').mockImplementationOnce((key, session, bytes) => {
    fs.writeFileSync(path('flood'), Buffer.alloc(2 * MB));
    return record(key, session, bytes + 2 * MB);
  });
  const killed = gate();
  guard.adopt({ kill: killed.open, exited: killed.opened });
  await until(() => fs.existsSync(path('flood')));
  await guard.watch('command', never, () => Promise.resolve());
  expect(guard.takeStops()).toEqual([expect.stringContaining('"flood" emptied')]);
});

test("a lost worker's command keeps its files if the disk was as low before it", async () => {
  const { disk, options, sh, megabytes } = await openSession();
  disk.close();
  const floor = { ...options, floorMb: 2 ** 40 };
  // Other tests write to this disk too, so the note allows for them.
  const roomAtStart = measureSpace(floor.dataFolder, floor.floorMb).room - 10_000 * MB;
  const note = `../../watches/${await markFileTime(floor.dataFolder)}+${roomAtStart}+session`;
  await sh(`head -c 2M /dev/zero > table; mkdir ../../watches; touch -d @1 ${note}`);
  await settleAbandonedWatches(floor);
  expect([megabytes('table'), fs.readdirSync(join(floor.dataFolder, 'watches'))]).toEqual([2, []]);
});
