import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { replaceFiles, unlessMissing } from '#base/disk';
import { InputFile, JobInput } from '#protocol';
import { jobFolder } from '../folders.js';
import { keys } from '../keys.js';
import { orUnavailable } from '../redis.js';
import type { Store } from '../store.js';
import { type JobRecord, ShownInput } from './record.js';
import { parseStored, type Reading, readKnown } from './stored.js';

const MAX_INLINE_CHARS = 16 * 1024;
const ORPHAN_MS = 3_600_000;

/** Stands in Redis for a text that is in the job's folder. */
const ON_DISK = '@';
const AnyJson = z.unknown().refine((value) => value !== undefined);

/** A field of the job's record, which is in the file of the same name if it is large. */
interface Stash<T> {
  name: 'input' | 'files';
  schema: z.ZodType<T>;
}

export const INPUT: Stash<JobInput> = { name: 'input', schema: JobInput };
export const SHOWN_INPUT: Stash<ShownInput> = { name: 'input', schema: ShownInput };
export const FILES: Stash<InputFile[]> = { name: 'files', schema: z.array(InputFile) };

/** The texts to give to Redis for a job's input and files. Large ones go to disk first. */
export async function stashInputs(
  store: Store,
  job: string,
  input: JobInput,
  files: InputFile[],
): Promise<string[]> {
  const folder = jobFolder(store.dataFolder, job);
  const parts = [
    { path: join(folder, 'input.json'), content: JSON.stringify(input) },
    { path: join(folder, 'files.json'), content: JSON.stringify(files) },
  ];
  const large = parts.filter(({ content }) => content.length > MAX_INLINE_CHARS);
  if (large.length > 0) {
    // This task removes the files if the submission never completes. submit.lua cancels it.
    await store.redis.zadd(keys.due, Date.now() + ORPHAN_MS, `forget:${job}`).catch(orUnavailable);
    await mkdir(folder, { recursive: true, mode: 0o700 });
    await replaceFiles(large, folder);
  }
  return parts.map((part) => (large.includes(part) ? ON_DISK : part.content));
}

export async function loadStashed<T>(
  store: Store,
  job: string,
  record: JobRecord,
  { name, schema }: Stash<T>,
): Promise<T> {
  const file = `${name}.json`;
  const path = join(jobFolder(store.dataFolder, job), file);
  const text =
    record[name] === ON_DISK ? await unlessMissing(readFile(path, 'utf8')) : record[name];
  return parseStored(schema, text ?? '', job, file);
}

/** Like `loadStashed`, but only text that is no JSON counts as damage. */
export async function readStashed<T>(
  store: Store,
  job: string,
  record: JobRecord,
  { name, schema }: Stash<T>,
): Promise<Reading<T | undefined>> {
  return readKnown(schema, await loadStashed(store, job, record, { name, schema: AnyJson }), name);
}
