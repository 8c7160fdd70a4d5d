export interface Owner {
  uid: number;
  gid: number;
}

const NOBODY: Owner = { uid: 65_534, gid: 65_534 };

/**
 * Gives the user who runs commands and owns workspace files, if that is not this process's user.
 * A sandbox that root starts would be root on the host, and would ignore the limit on processes.
 */
export function jobOwner(mode: 'bwrap' | 'none'): Owner | undefined {
  return mode === 'bwrap' && process.getuid?.() === 0 ? NOBODY : undefined;
}
