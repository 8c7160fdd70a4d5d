import type { Stats } from 'node:fs';
import { type List, pageOf, type WorkspaceFile } from '#protocol';
import { PathError } from './errors.js';
import type { Workspace } from './root.js';
import { walkTree } from './tree.js';

export function describeFile({ path, stats }: { path: string; stats: Stats }): WorkspaceFile {
  return { path, size: stats.size, modified_at: stats.mtime.toISOString() };
}

/** Regular files by path. In order of time, a job that writes would move files between pages. */
export async function listFiles(
  workspace: Workspace,
  limit: number,
  after = '',
): Promise<List<WorkspaceFile>> {
  const files: WorkspaceFile[] = [];
  try {
    await walkTree(workspace, '.', {
      skip: (path) => walkOrder(path) <= walkOrder(after) && !after.startsWith(`${path}/`),
      visit(entry) {
        if (entry.stats.isFile()) files.push(describeFile(entry));
        return files.length > limit ? 'stop' : 'enter';
      },
    });
  } catch (error) {
    // A session has no workspace until its first job or upload.
    if (!(error instanceof PathError && error.fault === 'missing')) throw error;
  }
  return pageOf(files, limit, ({ path }) => path);
}

/** The walk sorts name by name, which is text order if the slash comes before every character. */
function walkOrder(path: string): string {
  return path.replaceAll('/', '\0');
}
