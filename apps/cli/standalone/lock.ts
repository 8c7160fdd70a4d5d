import { readlink, rm, symlink } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { codeOf } from '#base';
import { unlessMissing } from '#base/disk';
import { INSTANCE, isAlive } from './instance.js';

const RETRY_MS = 20;
/** After this, the holder is suspended, or a stranger has its process id. */
const PATIENCE_MS = 30_000;

/** Runs `work` while no other process of this machine holds `path`. */
export async function withLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  await acquire(path);
  try {
    return await work();
  } finally {
    await release(path, INSTANCE);
  }
}

async function acquire(path: string): Promise<void> {
  let seen = { holder: '', since: 0 };
  // A link is made together with its content, so a lock never lacks its holder's name.
  while (!(await symlink(INSTANCE, path).then(() => true, unlessTaken))) {
    const holder = await unlessMissing(readlink(path));
    if (holder === undefined) continue;
    if (holder !== seen.holder) seen = { holder, since: performance.now() };
    if (isAlive(holder) && performance.now() - seen.since < PATIENCE_MS) await sleep(RETRY_MS);
    else await release(path, holder);
  }
}

function unlessTaken(error: unknown): false {
  if (codeOf(error) === 'EEXIST') return false;
  throw error;
}

async function release(path: string, holder: string): Promise<void> {
  if ((await unlessMissing(readlink(path))) === holder) await rm(path, { force: true });
}
