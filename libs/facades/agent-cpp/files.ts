// The routes under /api/fs, on the current session's workspace.
import { posix } from 'node:path';
import { z } from 'zod';
import { ignoreNotFound, pathSegments, Refusal, type WorkspaceFile } from '#protocol';
import { type AgentCppHost, collect } from './host.js';

const MAX_ENTRIES = 10_000;
const MAX_USED_FILES = 100;
const MAX_SEARCHED_JOBS = 100;

const Place = z.object({ path: z.string().max(1000).default('') });

export async function listFolder(host: AgentCppHost, maxEntries = MAX_ENTRIES): Promise<object> {
  const { errand, signal } = host;
  const { path } = await host.readJson(Place);
  const names = pathSegments(path);
  if (names.includes('..')) throw new Refusal('forbidden', 'Path outside workspace');
  const { session } = await host.choices.read();
  const list = async (prefix: string, limit: number): Promise<WorkspaceFile[]> => {
    if (session === undefined) return [];
    const files = errand.files.list(session, { prefix, shallow: true, limit, signal });
    return (await collect(files).catch(ignoreNotFound)) ?? [];
  };

  await host.reserve('page');
  const folder = names.join('/');
  const files = await list(folder && `${folder}/`, maxEntries + 1);
  if (folder && files.length === 0) {
    // Of the paths that start with a name, the name itself is listed first.
    const [first] = await list(folder, 1);
    if (first?.path.replace(/\/$/, '') !== folder) throw new Refusal('not_found', 'Path not found');
  }
  return {
    cwd: path || '/',
    entries: files.slice(0, maxEntries).map(toEntry),
    ...(files.length > maxEntries && { truncated: true }),
  };
}

function toEntry({ path, size, modified_at }: WorkspaceFile): object {
  const { base: name, ext } = posix.parse(path);
  const isFolder = path.endsWith('/');
  return {
    name,
    path: isFolder ? path.slice(0, -1) : path,
    ext,
    is_dir: isFolder,
    size: String(size),
    modified: modified_at,
  };
}

export async function listUsedFiles(host: AgentCppHost): Promise<object> {
  const { errand, signal } = host;
  const { session } = await host.choices.read();
  if (session === undefined) return { files: [] };
  await host.reserve('page');
  const used = new Set<string>();
  for await (const job of errand.jobs.list({ session, limit: MAX_SEARCHED_JOBS, signal })) {
    for (const path of job.files_used) used.add(path);
    if (used.size >= MAX_USED_FILES) break;
  }
  return { files: [...used].slice(0, MAX_USED_FILES) };
}
