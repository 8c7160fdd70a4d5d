// What the file browser asks of a session. A path is '' for the top, and a folder's ends with a slash.
import type { Client } from '#client';
import { hasCode, type ListOptions, type WorkspaceFile } from '#protocol';
import { download } from '../lib/download.js';
import { collect } from '../lib/load.js';

/** The marks come from this many of a session's latest jobs. */
const MARKING_JOBS = 50;

export interface Workspace {
  client: Client;
  session: string;
}

export function isFolder(path: string): boolean {
  return path === '' || path.endsWith('/');
}

export function baseName(path: string): string {
  return path.split('/').findLast(Boolean) ?? '';
}

export function parentFolder(path: string): string {
  return path.replace(/[^/]+\/?$/, '');
}

/** The folders that lead to a path, and then the path itself. */
export function trail(path: string): string[] {
  return [...path.matchAll(/[^/]+\/?/g)].map((name) => path.slice(0, name.index + name[0].length));
}

/** A new conversation has no session yet, and so no files. */
export async function* listFolder(
  { client, session }: Workspace,
  prefix: string,
  page: ListOptions,
): AsyncGenerator<WorkspaceFile> {
  try {
    yield* client.files.list(session, { ...page, prefix, shallow: true });
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
}

/** Of all that starts with a name, the name itself sorts first. It may turn out to be a folder's. */
export async function findEntry(
  workspace: Workspace,
  path: string,
  signal?: AbortSignal,
): Promise<WorkspaceFile | null> {
  const [first] = await collect(listFolder(workspace, path, { limit: 1, signal }));
  return first && [path, `${path}/`].includes(first.path) ? first : null;
}

/** The files that tools have used or changed, and the folders above them. */
export async function listTouched(
  { client, session }: Workspace,
  signal: AbortSignal,
): Promise<Set<string>> {
  const jobs = await collect(client.jobs.list({ session, limit: MARKING_JOBS, signal }));
  const paths = jobs.flatMap((job) => [
    ...job.files_used,
    ...(job.changes ?? []).map(({ path }) => path),
  ]);
  return new Set(paths.flatMap(trail));
}

/** Saves a file, or a folder as a zip. */
export async function save({ client, session }: Workspace, path: string): Promise<void> {
  if (!isFolder(path))
    return download(baseName(path), await collect(client.files.stream(session, path)));
  const zip = await collect(client.files.archive(session, { prefix: path }));
  download(`${baseName(path) || session}.zip`, zip);
}
