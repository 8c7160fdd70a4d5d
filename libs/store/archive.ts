import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { quick, removeTree, replaceFiles, unlessMissing } from '#base/disk';
import { Job, NewerFormatError } from '#protocol';
import { DamagedFile, parseStored } from './damage.js';
import { FILES_FILE, INPUT_FILE } from './inputs.js';
import { jobFolder } from './layout.js';
import { Strings } from './scripts.js';
import type { Store } from './store.js';

const FORMAT = 1;
const HEADER_BYTES = 256;
const LOG_FILE = 'log.jsonl';
const Header = z.object({ format: z.int() });
const Entry = z.object({ type: z.string() });
export const FinalEntry = z.object({ data: Job });

const archiveOf = (store: Store, job: string): string =>
  join(jobFolder(store.dataFolder, job), LOG_FILE);

/** Moves an ended job's log to a file: a header line, then the entries byte for byte. */
export async function archiveLog(store: Store, job: string): Promise<void> {
  const [length, isArchived] = await Promise.all([
    store.redis.llen(`errand:log:${job}`),
    store.redis.hexists(`errand:job:${job}`, 'events'),
  ]);
  if (length === 0 || isArchived) {
    await store.redis.zrem('errand:due', `archive:${job}`);
    return;
  }
  let events = 0;
  let bytes = 0;
  let finalAt = 0;
  async function* lines(): AsyncGenerator<string> {
    let batch = [JSON.stringify({ format: FORMAT, job })];
    for (;;) {
      for (const line of batch) {
        finalAt = bytes;
        bytes += Buffer.byteLength(line) + 1;
      }
      yield `${batch.join('\n')}\n`;
      if (events === length) return;
      batch = Strings.parse((await store.call('read-log', { job, after: events })).values[0] ?? []);
      // Another process has finished first; its file must not give way to a shorter one.
      if (batch.length === 0) throw new Error('The log left Redis while it was being archived.');
      events += batch.length;
    }
  }
  const folder = jobFolder(store.dataFolder, job);
  const isNew = (await quick.mkdir(folder, 0o700)) !== undefined;
  await replaceFiles([{ path: archiveOf(store, job), content: lines() }], folder);
  // The input can hold variables and a token.
  const inputs = isNew ? [] : [FILES_FILE, INPUT_FILE];
  await Promise.all(inputs.map((name) => rm(join(folder, name), { force: true })));
  const { verdict } = await store.call('archived', { job, events, final_at: finalAt });
  if (verdict === 'gone') await removeTree(folder);
}

function checkHeader(job: string, line: string): void {
  const { format } = parseStored(Header, line, job, LOG_FILE);
  if (format > FORMAT) throw new NewerFormatError(`The log of ${job}`, format, FORMAT);
}

/** Every look at an archived job comes through here, so a file that was cut short is never served. */
export async function readEndedJob(store: Store, job: string, offset: number): Promise<Job> {
  const read = async (range: { start?: number; end?: number }): Promise<string> =>
    (await unlessMissing(text(createReadStream(archiveOf(store, job), range)))) ?? '';
  const [header = ''] = (await read({ end: HEADER_BYTES })).split('\n');
  checkHeader(job, header);
  const line = await read({ start: offset });
  if (!line.endsWith('\n')) throw new DamagedFile(job, LOG_FILE);
  return parseStored(FinalEntry, line, job, LOG_FILE).data;
}

export async function* readArchive(
  store: Store,
  job: string,
  after: number,
): AsyncGenerator<string[], void> {
  const chunks: AsyncIterable<string> = createReadStream(archiveOf(store, job), 'utf8');
  let partial = '';
  // The header is line 0, so an event's id is its line.
  let nextLine = 0;
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = partial + (lines[0] ?? '');
    partial = lines.pop() ?? '';
    if (nextLine === 0 && lines[0] !== undefined) checkHeader(job, lines[0]);
    const entries = lines.slice(Math.max(0, after + 1 - nextLine));
    for (const entry of entries) parseStored(Entry, entry, job, LOG_FILE);
    yield entries;
    nextLine += lines.length;
  }
}
