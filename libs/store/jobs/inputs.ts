import { mkdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { z } from 'zod';
import { replaceFiles, unlessMissing } from '#base/disk';
import type { InputFile, JobInput } from '#protocol';
import { jobFolder } from '../folders.js';
import { keys } from '../keys.js';
import { orUnavailable } from '../redis.js';
import type { Store } from '../store.js';
import type { JobRecord } from './record.js';
import { parseStored } from './stored.js';

const MAX_INLINE_CHARS = 16 * 1024;
const ORPHAN_MS = 3_600_000;

/** Stands in Redis for a text that is in the job's folder. */
const ON_DISK = '@';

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

/** Parses the record's field `name`, from the file of that name if the text was too large for Redis. */
export async function loadStashed<T>(
  store: Store,
  { id, record }: { id: string; record: JobRecord },
  name: 'input' | 'files',
  schema: z.ZodType<T>,
): Promise<T> {
  const file = `${name}.json`;
  if (record[name] !== ON_DISK) return parseStored(schema, record[name], id, file);
  const text = await unlessMissing(readFile(join(jobFolder(store.dataFolder, id), file), 'utf8'));
  return parseStored(schema, text ?? '', id, file);
}
