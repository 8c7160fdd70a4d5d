import { createHash } from 'node:crypto';
import type { Ticket } from '#agent';
import { messageOf } from '#base';
import type { Change } from '#protocol';
import { deleteFile, PathError, readFile, walkTree, type Workspace, writeFile } from '#workspace';

const MAX_FILES = 1000;
const MAX_BYTES = 32 * 1024 * 1024;

export function digestOf(bytes: Buffer): string {
  return createHash('sha256').update(bytes).digest('base64url');
}

/** The regular files at and below some paths. */
export async function gather(
  workspace: Workspace,
  paths: string[],
  signal: AbortSignal,
): Promise<{ path: string; bytes: Buffer }[]> {
  const files = new Map<string, Buffer>();
  let total = 0;
  for (const top of paths) {
    await walkTree(workspace, top, {
      skip: (_, name) => name === '.git',
      async visit({ path, stats }) {
        signal.throwIfAborted();
        if (!stats.isFile() || files.has(path)) return 'enter';
        total += stats.size;
        if (total > MAX_BYTES || files.size === MAX_FILES) {
          throw new Error(`a job can be given at most ${MAX_FILES} files and 32 MB. Give it less.`);
        }
        files.set(path, await bytesOf(workspace, path));
        return 'next';
      },
    });
  }
  return [...files].map(([path, bytes]) => ({ path, bytes }));
}

/**
 * Makes a child's changes in its parent's workspace, and says what it did. A file that the parent
 * or a sibling has changed meanwhile stays, with the child's beside it. Safe to repeat.
 */
export async function bringBack(
  changes: Change[],
  from: Workspace,
  to: Workspace,
  { job, given }: Ticket,
  signal: AbortSignal,
): Promise<string[]> {
  async function bring({ path, change }: Change): Promise<string> {
    const theirs = change === 'deleted' ? undefined : await bytesOf(from, path);
    const ours = await bytesOf(to, path).then(digestOf, unlessAbsent);
    if (ours === (theirs && digestOf(theirs))) return `${change}: ${path}`;
    const isUntouched = ours === (Object.hasOwn(given, path) ? given[path] : undefined);
    if (!theirs && !isUntouched)
      return `conflict: it deleted ${path}, which has changed and is kept`;
    if (theirs) await writeFile(to, isUntouched ? path : `${path}.${job}`, theirs, signal);
    else await deleteFile(to, path);
    return isUntouched
      ? `${change}: ${path}`
      : `conflict: yours is kept as ${path}, and its own as ${path}.${job}`;
  }

  const notes: string[] = [];
  for (const change of changes.slice(0, MAX_FILES)) {
    signal.throwIfAborted();
    notes.push(
      await bring(change).catch(
        (error: unknown) => `not copied: ${change.path}: ${messageOf(error)}`,
      ),
    );
  }
  return changes.length > MAX_FILES
    ? [`Only the first ${MAX_FILES} changes were copied.`, ...notes]
    : notes;
}

function bytesOf(workspace: Workspace, path: string): Promise<Buffer> {
  return readFile(workspace, path, (file, { stats }) => {
    if (stats.size > MAX_BYTES) throw new Error('it is over 32 MB.');
    return file.readFile();
  });
}

function unlessAbsent(error: unknown): undefined {
  if (error instanceof PathError && error.fault === 'missing') return undefined;
  throw error;
}
