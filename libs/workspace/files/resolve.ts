import { constants } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { codeOf } from '#base';
import { quick } from '#base/disk';
import { MAX_PATH_DEPTH, pathSegments } from '#protocol';
import { isWithin, WORKSPACE_INSIDE } from '#sandbox';
import { PathError, toPathError } from './errors.js';
import type { Workspace } from './root.js';

const MAX_LINKS = 40;
const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW } = constants;

/** An open folder. Names are looked up in it, wherever a command moves or swaps it meanwhile. */
interface Folder {
  fd: number;
  close(): Promise<void>;
  child(name: string): string;
}

/** Opens a folder, and fails on a symbolic link. */
export async function openFolder(path: string): Promise<Folder> {
  const fd = await quick.open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  // Only Linux can name a handle. Elsewhere there is no sandbox for a race to escape from.
  const base = process.platform === 'linux' ? `/proc/self/fd/${fd}` : path;
  return { fd, close: () => quick.close(fd), child: (name) => `${base}/${name}` };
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
    return await use(await resolve(workspace, path, options, held));
  } catch (error) {
    throw toPathError(error, path);
  } finally {
    await Promise.all(held.map((folder) => folder.close()));
  }
}

async function resolve(
  workspace: Workspace,
  path: string,
  options: ResolveOptions,
  held: Folder[],
): Promise<ResolvedPath> {
  if (path.includes('\0')) throw new PathError('unusable', path, 'contains a NUL character');
  const outside = (): PathError => new PathError('outside', path, 'leads outside the workspace');
  const root = await openFolder(workspace.root);
  held.push(root);
  const trail: string[] = [];
  const ahead: string[] = [];
  const here = (): Folder => held.at(-1) ?? root;
  const leave = async (): Promise<void> => {
    if (trail.pop() === undefined) throw outside();
    await held.pop()?.close();
  };
  const follow = async (target: string): Promise<void> => {
    const top = [workspace.root, WORKSPACE_INSIDE].find((prefix) => isWithin(target, prefix));
    if (target.startsWith('/') && top === undefined) throw outside();
    if (top !== undefined) while (trail.length > 0) await leave();
    ahead.unshift(...pathSegments(target.slice(top?.length)));
  };

  await follow(path);
  let links = 0;
  for (let name = ahead.shift(); name !== undefined; name = ahead.shift()) {
    if (name === '..') {
      await leave();
      continue;
    }
    const at = here().child(name);
    const isLast = ahead.length === 0;
    const target = isLast && options.keepLink ? undefined : await linkTarget(at);
    if (target !== undefined) {
      if (++links > MAX_LINKS) throw new PathError('unusable', path, 'is a loop of symbolic links');
      await follow(target);
    } else if (isLast) {
      return { at, path: [...trail, name].join('/') };
    } else {
      if (trail.length >= MAX_PATH_DEPTH) {
        throw new PathError('unusable', path, `is over ${MAX_PATH_DEPTH} levels deep`);
      }
      const made = options.makeFolders && (await makeFolder(at));
      held.push(await openFolder(at));
      trail.push(name);
      if (made && workspace.owner)
        await quick.fchown(here().fd, workspace.owner.uid, workspace.owner.gid);
    }
  }
  return { at: here().child('.'), path: trail.join('/') };
}

async function linkTarget(at: string): Promise<string | undefined> {
  try {
    // Most names are not links, and a failed readlink costs more than an lstat.
    return (await quick.lstat(at))?.isSymbolicLink() ? await quick.readlink(at) : undefined;
  } catch (error) {
    if (codeOf(error) === 'EINVAL' || codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

async function makeFolder(at: string): Promise<boolean> {
  try {
    await mkdir(at);
    return true;
  } catch (error) {
    if (codeOf(error) === 'EEXIST') return false;
    throw error;
  }
}
