import { mkdir, readdir } from 'node:fs/promises';
import { homedir, hostname } from 'node:os';
import { join } from 'node:path';
import { codeOf, messageOf, randomId } from '#base';
import { removeTree } from '#base/disk';
import { ConfigError } from '#config';
import type { Defer } from '../cleanup.js';

/** Names what this process owns in the state folder. */
export const INSTANCE = `${process.pid}-${randomId(8)}`;

/** By host, since a process id means nothing on another machine that shares the home folder. */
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
    return codeOf(error) === 'EPERM';
  }
}

/** A folder for this process alone, outside the user's directory. Removes those of dead ones. */
export async function openScratch(defer: Defer): Promise<string> {
  const parent = join(stateFolder(), 'scratch');
  const own = join(parent, INSTANCE);
  await mkdir(own, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw new ConfigError(
      `The state folder cannot be written (${messageOf(error)}). Set XDG_STATE_HOME to one that can.`,
    );
  });
  defer(() => removeTree(own));
  const abandoned = (await readdir(parent)).filter((name) => !isAlive(name));
  await Promise.allSettled(abandoned.map((name) => removeTree(join(parent, name))));
  return own;
}
