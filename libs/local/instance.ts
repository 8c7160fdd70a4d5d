// What tells this process apart from the other errands of the same user on this machine.
import { link, mkdir, readdir, readFile, readlink, rm, symlink, writeFile } from 'node:fs/promises';
import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode, errorMessage, randomId } from '#base';
import { removeTree, unlessMissing } from '#base/disk';
import { ConfigError } from '#config';
import { IS_WINDOWS } from '#sandbox';

const LOCK_RETRY_MS = 20;
/** A lock that is held for this long has a suspended holder, or one whose process id was reused. */
const LOCK_STALE_MS = 30_000;

/** Starts the name of everything that this process owns on disk. */
export const INSTANCE = `${process.pid}-${randomId(8)}`;

/** Each host has its own, because a process id means nothing on another that shares the home. */
export function stateFolder(): string {
  const base = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  return join(base, 'errand', encodeURIComponent(hostname()));
}

/** Whether the process is running whose `INSTANCE` starts this name. */
export function isAlive(name: string): boolean {
  const pid = Number.parseInt(name, 10);
  if (pid === process.pid || !(pid > 0)) return name.startsWith(INSTANCE);
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return errorCode(error) === 'EPERM';
  }
}

/** Makes a folder for this process alone, and removes those that dead processes have left. */
export async function makeScratch(): Promise<string> {
  const parent = join(stateFolder(), 'scratch');
  const own = join(parent, INSTANCE);
  await mkdir(own, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new ConfigError(
      `The state folder cannot be written (${errorMessage(error)}). Set XDG_STATE_HOME to one that can.`,
    );
  });
  const abandoned = (await readdir(parent)).filter((name) => !isAlive(name));
  await Promise.allSettled(abandoned.map((name) => removeTree(join(parent, name))));
  return own;
}

/** Runs `work` while no other process of this machine holds the lock of `folder`. */
export async function withLock<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const path = join(folder, 'lock');
  let seen = { holder: '', since: 0 };
  while (!(await createLock(path).then(() => true, unlessTaken))) {
    const holder = await readHolder(path);
    if (holder === undefined) continue;
    if (holder !== seen.holder) seen = { holder, since: performance.now() };
    const isHeld = isAlive(holder) && performance.now() - seen.since < LOCK_STALE_MS;
    await (isHeld ? sleep(LOCK_RETRY_MS) : unlock(path, holder));
  }
  return work().finally(() => unlock(path, INSTANCE));
}

/** A link is made together with its content, so a lock never lacks its holder's name. */
async function createLock(path: string): Promise<void> {
  if (!IS_WINDOWS) return symlink(INSTANCE, path);
  // On Windows a symbolic link takes a privilege, and a hard one does not.
  const draft = `${path}.${randomId(8)}`;
  await writeFile(draft, INSTANCE);
  await link(draft, path).finally(() => rm(draft));
}

function readHolder(path: string): Promise<string | undefined> {
  return unlessMissing(IS_WINDOWS ? readFile(path, 'utf8') : readlink(path));
}

function unlessTaken(error: unknown): false {
  if (errorCode(error) === 'EEXIST') return false;
  throw error;
}

async function unlock(path: string, holder: string): Promise<void> {
  if ((await readHolder(path)) === holder) await rm(path, { force: true });
}
