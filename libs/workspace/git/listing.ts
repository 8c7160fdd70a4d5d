// Lists a workspace's files from inside the sandbox.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { unlessMissing } from '#base/disk';
import type { RepoContext } from './context.js';
import { type ByteString, type ObjectStore, storeFolder, unreadable } from './store.js';

const CLOSED = '-type d ! -perm -500';
const FILES = String.raw`\( -type f -o -type l \)`;

/** A shell function that prints the files written since the model started. It takes more tests for find. */
export const FIND_WRITTEN = `written() {
  # A job that an earlier version started has no mark.
  [ -e "$STORE/start.mark" ] || return 0
  find . -name .git -prune -o ${CLOSED} -prune -o ${FILES} -cnewer "$STORE/start.mark" "$@" -print0
}`;

export interface Listing {
  /** Every file and link. */
  files: ByteString[];
  /** The folders whose permissions hide what is in them. */
  closed: ByteString[];
}

/** git's own listing would stop at a nested repository. */
export async function listFiles(store: ObjectStore): Promise<Listing> {
  const script = String.raw`find . -name .git -prune -o \
    ${CLOSED} -prune -exec printf '%s/\0' {} + -o ${FILES} -print0`;
  const found = split(await store.read({ script })).map(withoutDot);
  return {
    files: found.filter((path) => !path.endsWith('/')),
    closed: found.filter((path) => path.endsWith('/')).map((path) => path.slice(0, -1)),
  };
}

/** Fails if a comparison needs what is in a closed folder. */
export function requireOpen([folder]: ByteString[]): void {
  if (folder === undefined) return;
  throw unreadable(`the folder ${JSON.stringify(toText(folder))} is closed: permission denied`);
}

/**
 * Notes when the model, or a check, starts. The file system's clock dates the note, as it does
 * files. A deleted file has no time, so the note lists the `paths` whose deletion has to be seen.
 */
export function markTime(
  repo: RepoContext,
  moment: 'start' | 'check',
  paths: ByteString[] = [],
): Promise<void> {
  return writeFile(join(storeFolder(repo), `${moment}.mark`), joined(paths), 'latin1');
}

export async function readStartMark(repo: RepoContext): Promise<ByteString[]> {
  const mark = await unlessMissing(readFile(join(storeFolder(repo), 'start.mark'), 'latin1'));
  return split(mark ?? '');
}

/** The files written since the model started, or those of them that the last check did not write again. */
export async function listWritten(store: ObjectStore, until?: 'check'): Promise<Set<ByteString>> {
  const script = `${FIND_WRITTEN}\nwritten ${until ? '! -cnewer "$STORE/check.mark"' : ''}`;
  return new Set(split(await store.read({ script })).map(withoutDot));
}

/** Those of the paths that ignore rules match: the workspace's, unless `prepare` sets up others. */
export async function findIgnored(
  store: ObjectStore,
  paths: ByteString[],
  { prepare = '', args }: { prepare?: string; args?: string[] } = {},
): Promise<Set<ByteString>> {
  if (paths.length === 0) return new Set();
  const found = await store.read({
    script: `${prepare}\ngit check-ignore --no-index -z --stdin || [ $? = 1 ]`,
    args,
    // The dot keeps a name that starts with a colon from being read as an option.
    input: joined(paths.map((path) => `./${path}`)),
  });
  return new Set(split(found).map(withoutDot));
}

/** Git ignores this path exactly if it ignores the folder, or all that is in it. */
export function fileIn(folder: ByteString): ByteString {
  return `${folder}/file`;
}

export function split(list: ByteString): ByteString[] {
  return list.split('\0').slice(0, -1);
}

export function joined(items: ByteString[]): ByteString {
  return items.map((item) => `${item}\0`).join('');
}

export function toText(path: ByteString): string {
  return Buffer.from(path, 'latin1').toString();
}

export function toBytes(path: string): ByteString {
  return Buffer.from(path).toString('latin1');
}

function withoutDot(path: ByteString): ByteString {
  return path.slice('./'.length);
}
