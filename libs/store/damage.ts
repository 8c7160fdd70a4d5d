import { basename } from 'node:path';
import type { z } from 'zod';
import { parseJson } from '#base';
import { parseOrThrow, Refusal } from '#protocol';

/** A job's file is not as it was written: cut short by a restore, say, or lost with a disk. */
export class DamagedFile extends Refusal {
  constructor(job: string, path: string) {
    super(
      'internal',
      `The stored ${basename(path)} of ${job} is damaged or missing. Restore it from a backup.`,
    );
  }
}

/** Parses text that was read from one of a job's files. */
export function parseStored<T>(schema: z.ZodType<T>, text: string, job: string, path: string): T {
  return parseOrThrow(schema, parseJson(text), () => new DamagedFile(job, path));
}
