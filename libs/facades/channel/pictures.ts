import { type Files, hasCode, type Job, type WorkspaceFile } from '#protocol';
import { INBOX } from './prompt.js';

const MAX_LISTED_FILES = 10_000;
const PICTURE = /^image\/(png|jpeg|gif|webp)$/;
/** Hidden files, and what package managers install. */
const BYPRODUCT = /(^|\/)(\.|(node_modules|site-packages)\/)/;

/** The pictures that were written while a job ran, by path. What the user sent is not among them. */
export async function findPictures(
  files: Files,
  { session, started_at: from, ended_at: to }: Job,
  signal: AbortSignal,
): Promise<WorkspaceFile[]> {
  const found: WorkspaceFile[] = [];
  if (!from || !to) return found;
  try {
    for await (const file of files.list(session, { limit: MAX_LISTED_FILES, signal })) {
      const { path, media_type: type, modified_at: at } = file;
      const isMade = at >= from && at <= to && !path.startsWith(INBOX) && !BYPRODUCT.test(path);
      if (isMade && PICTURE.test(type)) found.push(file);
    }
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
  }
  return found;
}
