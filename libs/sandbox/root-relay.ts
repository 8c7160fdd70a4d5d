import { join, relative } from 'node:path';
import { isWithin, type Mount } from './mounts.js';
import type { Owner } from './owner.js';

export interface Relay {
  /** For a bwrap that root starts. */
  args: string[];
  pathOf(path: string): string | undefined;
}

/**
 * An unprivileged bwrap cannot reach into a closed folder such as /root or the data folder. So root
 * first makes a mount namespace where those paths also have an open name, under `aliases`.
 */
export function relayMounts(paths: string[], aliases: string): Relay {
  const relays = paths.map((path, index) => ({ path, alias: join(aliases, String(index)) }));
  const binds = relays.flatMap(({ path, alias }) => ['--bind', path, alias]);
  return {
    args: ['--dev-bind', '/', '/', '--tmpfs', aliases, ...binds],
    pathOf(wanted) {
      const relay =
        relays.find(({ path }) => path === wanted) ??
        relays.find(({ path }) => isWithin(wanted, path));
      return relay && join(relay.alias, relative(relay.path, wanted));
    },
  };
}

/** A relay for one command's own mounts, which then runs the real bwrap as the owner. */
export function commandRelay(bwrap: string, mounts: Mount[], { uid, gid }: Owner): Relay {
  const relay = relayMounts(
    mounts.map(({ host }) => host),
    '/dev/shm/command',
  );
  const asOwner = ['setpriv', `--reuid=${uid}`, `--regid=${gid}`, '--clear-groups', '--'];
  return { ...relay, args: [...relay.args, '--die-with-parent', '--', ...asOwner, bwrap] };
}
