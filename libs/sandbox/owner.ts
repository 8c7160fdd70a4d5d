export interface Owner {
  uid: number;
  gid: number;
}

const NOBODY: Owner = { uid: 65_534, gid: 65_534 };

/**
 * Who runs commands and owns workspace files, if that is not this process's user. A sandbox that
 * root starts is root on the host, and ignores the limit on processes.
 */
export function jobOwner(mode: 'bwrap' | 'none'): Owner | undefined {
  return mode === 'bwrap' && process.getuid?.() === 0 ? NOBODY : undefined;
}
