import * as fs from 'node:fs';
import { errorCode } from '#base';
import { MAX_PATH_DEPTH } from '#protocol';
import { findNameProblem, parsePath } from './path-syntax.js';
import type { Workspace } from './root.js';

const MAX_LINKS = 40;
const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW } = fs.constants;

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
  EBUSY: ['unusable', 'is in use by another program'],
  ENAMETOOLONG: ['unusable', 'has a name that is too long'],
  ENOSPC: ['no_space', 'cannot be written: the disk is full'],
  EDQUOT: ['no_space', 'cannot be written: the disk is full'],
};

export function toPathError(error: unknown, path: string): unknown {
  const known = SYSTEM_FAULTS[errorCode(error) ?? ''];
  return known ? new PathError(known[0], path, known[1]) : error;
}

/** An open folder. Names are looked up in it, wherever a command moves or swaps it meanwhile. */
export interface Folder {
  fd: number;
  close(): void;
  child(name: string): string;
}

/** Opens a folder, and fails on a symbolic link. */
export function openFolder(path: string): Folder {
  const fd = fs.openSync(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  // Only Linux can name a handle. Elsewhere there is no sandbox for a race to escape from.
  const base = process.platform === 'linux' ? `/proc/self/fd/${fd}` : path;
  return { fd, close: () => fs.closeSync(fd), child: (name) => `${base}/${name}` };
}

interface ResolvedPath {
  /** A path of the host that goes through the open parent folder. Never follow it as a link. */
  at: string;
  /** From the workspace root, with links resolved. Empty for the root. */
  path: string;
}

interface ResolveOptions {
  makeFolders?: boolean;
  /** If the last name is a link, resolve to the link and not to its target. */
  keepLink?: boolean;
}

/**
 * Finds a path one name at a time, holding each folder open. A command can swap a folder for a
 * link at any moment, so checking a whole path and then opening it could leave the workspace.
 */
export async function withResolved<T>(
  workspace: Workspace,
  path: string,
  options: ResolveOptions,
  use: (resolved: ResolvedPath) => Promise<T>,
): Promise<T> {
  const held: Folder[] = [];
  try {
    return await use(resolve(workspace, path, options, held));
  } catch (error) {
    throw toPathError(error, path);
  } finally {
    for (const folder of held) folder.close();
  }
}

function resolve(
  workspace: Workspace,
  path: string,
  options: ResolveOptions,
  held: Folder[],
): ResolvedPath {
  if (path.includes('\0')) throw new PathError('unusable', path, 'contains a NUL character');
  const outside = (): PathError => new PathError('outside', path, 'leads outside the workspace');
  const root = openFolder(workspace.root);
  held.push(root);
  const trail: string[] = [];
  const ahead: string[] = [];
  const here = (): Folder => held.at(-1) ?? root;
  const leave = (): void => {
    if (trail.pop() === undefined) throw outside();
    held.pop()?.close();
  };
  const follow = (target: string): void => {
    const parsed = parsePath(target, workspace.root, process.platform);
    if (!parsed) throw outside();
    const problem = parsed.names
      .map((name) => findNameProblem(name, process.platform))
      .find(Boolean);
    if (problem) throw new PathError('unusable', path, problem);
    if (parsed.isAbsolute) while (trail.length > 0) leave();
    ahead.unshift(...parsed.names);
  };

  follow(path);
  let links = 0;
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (name === '..') {
      leave();
      continue;
    }
    const at = here().child(name);
    const isLast = ahead.length === 0;
    const target = isLast && options.keepLink ? undefined : linkTarget(at);
    if (target !== undefined) {
      if (++links > MAX_LINKS) throw new PathError('unusable', path, 'is a loop of symbolic links');
      follow(target);
    } else if (isLast) {
      return { at, path: [...trail, name].join('/') };
    } else {
      if (trail.length >= MAX_PATH_DEPTH) {
        throw new PathError('unusable', path, `is over ${MAX_PATH_DEPTH} levels deep`);
      }
      const made = options.makeFolders && makeFolder(at);
      held.push(openFolder(at));
      trail.push(name);
      if (made && workspace.owner)
        fs.fchownSync(here().fd, workspace.owner.uid, workspace.owner.gid);
    }
  }
  return { at: here().child('.'), path: trail.join('/') };
}

function linkTarget(at: string): string | undefined {
  try {
    // Most names are not links, and a failed readlink costs more than an lstat.
    return fs.lstatSync(at, { throwIfNoEntry: false })?.isSymbolicLink()
      ? fs.readlinkSync(at)
      : undefined;
  } catch (error) {
    if (errorCode(error) === 'EINVAL' || errorCode(error) === 'ENOENT') return undefined;
    throw error;
  }
}

function makeFolder(at: string): boolean {
  try {
    fs.mkdirSync(at);
    return true;
  } catch (error) {
    if (errorCode(error) === 'EEXIST') return false;
    throw error;
  }
}
