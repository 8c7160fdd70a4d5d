import { codeOf } from '#base';

type PathFault = 'missing' | 'outside' | 'unusable' | 'no_space';

/** Says what is wrong with a path in the caller's terms, and never names a path of the host. */
export class PathError extends Error {
  constructor(
    readonly fault: PathFault,
    readonly path: string,
    why: string,
  ) {
    super(`${JSON.stringify(path.slice(0, 300))} ${why}.`);
  }
}

const SYSTEM_FAULTS: Partial<Record<string, [PathFault, string]>> = {
  ENOENT: ['missing', 'does not exist'],
  ENOTDIR: ['unusable', 'has a file where a folder is needed'],
  EISDIR: ['unusable', 'is a folder'],
  ENXIO: ['unusable', 'is not a regular file'],
  ELOOP: ['unusable', 'goes through too many symbolic links'],
  EACCES: ['unusable', 'is closed by its permissions'],
  EPERM: ['unusable', 'is closed by its permissions'],
  ENAMETOOLONG: ['unusable', 'has a name that is too long'],
  ENOSPC: ['no_space', 'cannot be written: the disk is full'],
  EDQUOT: ['no_space', 'cannot be written: the disk is full'],
};

export function toPathError(error: unknown, path: string): unknown {
  const known = SYSTEM_FAULTS[codeOf(error) ?? ''];
  return known ? new PathError(known[0], path, known[1]) : error;
}
