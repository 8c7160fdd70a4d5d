import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { replaceFiles, unlessMissing } from '#base/disk';
import { InputFile, JobInput } from '#protocol';
import { orUnavailable } from './connection.js';
import { parseStored } from './damage.js';
import { jobFolder } from './layout.js';
import type { Store } from './store.js';

const MAX_INLINE_CHARS = 16 * 1024;
const ORPHAN_MS = 3_600_000;

/** Stands in Redis for a text that is in the job's folder. */
const ON_DISK = '@';

export const FILES_FILE = 'files.json';
export const INPUT_FILE = 'input.json';

/** The texts to give to Redis for a job's input and files. Large ones go to disk first. */
export async function stashInputs(
  store: Store,
  job: string,
  input: JobInput,
  files: InputFile[],
): Promise<string[]> {
  const folder = jobFolder(store.dataFolder, job);
  const parts = [
    { path: join(folder, INPUT_FILE), content: JSON.stringify(input) },
    { path: join(folder, FILES_FILE), content: JSON.stringify(files) },
  ];
  const large = parts.filter(({ content }) => content.length > MAX_INLINE_CHARS);
  if (large.length > 0) {
    // Cleans up after a submission that never completes. One that does takes this back.
    await store.redis
      .zadd('errand:due', Date.now() + ORPHAN_MS, `forget:${job}`)
      .catch(orUnavailable);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await replaceFiles(large, folder);
  }
  return parts.map((part) => (large.includes(part) ? ON_DISK : part.content));
}

async function unstash(store: Store, job: string, name: string, stashed: string): Promise<string> {
  const path = join(jobFolder(store.dataFolder, job), name);
  return stashed === ON_DISK ? ((await unlessMissing(readFile(path, 'utf8'))) ?? '') : stashed;
}

export async function loadInput(store: Store, job: string, stashed: string): Promise<JobInput> {
  return parseStored(JobInput, await unstash(store, job, INPUT_FILE, stashed), job, INPUT_FILE);
}

export async function loadFiles(store: Store, job: string, stashed: string): Promise<InputFile[]> {
  const text = await unstash(store, job, FILES_FILE, stashed);
  return parseStored(z.array(InputFile), text, job, FILES_FILE);
}
