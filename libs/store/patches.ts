import { type FileHandle, open, rm } from 'node:fs/promises';
import { unlessMissing } from '#base/disk';
import { hasEnded, type Job, Refusal } from '#protocol';
import { patchPath } from '#workspace';
import { orUnavailable } from './connection.js';
import { sessionFolders } from './layout.js';
import type { Store } from './store.js';

/** Undefined once the job's session has been erased. */
async function repoFolderOf(
  { redis, dataFolder }: Store,
  job: string,
): Promise<string | undefined> {
  const id = await redis.hget(`errand:job:${job}`, 'session');
  const [key, name] = await redis.hmget(`errand:session:${id}`, 'key', 'name');
  return id && key && name ? sessionFolders(dataFolder, { key, name, id }).repo : undefined;
}

export async function openPatch(
  store: Store,
  job: Job,
  since: 'job' | 'clone',
): Promise<FileHandle> {
  if (!hasEnded(job.status)) throw new Refusal('conflict', 'A job has its diff once it has ended.');
  if (job.changes === null) {
    throw new Refusal(
      'not_found',
      'This job has no diff: it did not track changes (track_changes), or never started.',
    );
  }
  const folder = await repoFolderOf(store, job.id).catch(orUnavailable);
  const file = folder && (await unlessMissing(open(patchPath(folder, job.id, since))));
  if (!file) throw new Refusal('not_found', "The diff was erased with the job's session.");
  return file;
}

export async function removePatches(store: Store, job: string): Promise<void> {
  const folder = await repoFolderOf(store, job);
  if (folder === undefined) return;
  await Promise.all(
    (['job', 'clone'] as const).map((since) => rm(patchPath(folder, job, since), { force: true })),
  );
}
