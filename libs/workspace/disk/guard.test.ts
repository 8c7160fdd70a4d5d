// Real commands on real files, beside a disk whose free space the test sets.
import { execFile } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, test } from '@jest/globals';
import { MB, measureSpace } from '#base/disk';
import { createLogger, createMetrics } from '#base/telemetry';
import { cleanUp, onCleanup, scratchFolder, until } from '../../../test/support/basics.js';
import { settleAbandonedWatches } from './abandoned.js';
import { Disk } from './disk.js';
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
    sh,
    watch: (work, writer = 'command') => guard.watch(writer, never, work),
    path: (name) => join(workspace, name),
    megabytes: (name) => fs.statSync(join(workspace, name)).size / MB,
  };
}

test('a command that writes on while another program fills the disk loses only what it added since', async () => {
  const { disk, space, sh, watch, megabytes } = await openSession();
  const stopped = watch(async () => {
    await sh('sleep 0.05; mkdir out; head -c 2M /dev/zero > out/result; sleep 0.05');
    space.room = -MB;
    await until(() => disk.suspects.size > 0);
    await sh('sleep 0.05; head -c 20M /dev/zero > late');
  });
  await expect(stopped).rejects.toThrow('taken back: "late" emptied.');
  expect(megabytes('out/result')).toBe(2);
});

test('just past a quota, a file that has taken the place of an older one is kept', async () => {
  const { sh, watch, path, megabytes } = await openSession([{ name: 'key', disk_mb: 1 }]);
  fs.writeFileSync(path('ballast'), Buffer.alloc(2 * MB));
  fs.writeFileSync(path('table.gz'), gzipSync(Buffer.alloc(3 * MB)));
  await expect(watch(() => sh('sleep 0.05; gunzip table.gz'))).rejects.toThrow(/disk_mb\)\.$/);
  expect(megabytes('table')).toBe(3);
});

test.each([
  ['git', 'repo/store/object', 'repo/store/index'],
  ['git', 'repo/store/object', 'workspace/notes'],
  ['command', 'workspace/flood', 'repo/store/index'],
  ['command', 'workspace/flood', 'memory/conversation.json'],
])('past a quota, %s loses %s although %s has gone meanwhile', async (writer, made, gone) => {
  const { sh, watch, path } = await openSession([{ name: 'key', disk_mb: 1 }]);
  await sh(`cd ..; mkdir -p repo/store memory; touch ${gone}; head -c 2M /dev/zero > ballast`);
  const stopped = watch(async () => {
    await sh(`sleep 0.05; cd ..; rm ${gone}; head -c 3M /dev/zero > ${made}`);
    // git's work stands if it comes to its end.
    throw new Error('Stopped.');
  }, writer);
  await expect(stopped).rejects.toThrow(/disk_mb.*emptied/);
  expect(fs.statSync(path(`../${made}`)).size).toBe(0);
});

test("a lost worker's command keeps its files if the disk was as low before it", async () => {
  const { disk, options, sh, megabytes } = await openSession();
  disk.close();
  const floor = { ...options, floorMb: 2 ** 40 };
  // Other tests write to this disk too, so the note allows for them.
  const roomAtStart = measureSpace(floor.dataFolder, floor.floorMb).room - 10_000 * MB;
  const note = `../../watches/${Date.now()}+${roomAtStart}+session`;
  await sh(`sleep 0.05; head -c 2M /dev/zero > table; mkdir ../../watches; touch -d @1 ${note}`);
  await settleAbandonedWatches(floor);
  expect([megabytes('table'), fs.readdirSync(join(floor.dataFolder, 'watches'))]).toEqual([2, []]);
});
