import { createReadStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { z } from 'zod';
import { removeTree, replaceFiles } from '#disk';
import { NewerFormatError } from '#protocol';
import { FILES_FILE } from './inputs.js';
import { jobFolder } from './layout.js';
import { Strings } from './scripts.js';
import type { Store } from './store.js';

const FORMAT = 1;
const HEADER_BYTES = 256;
const Header = z.object({ format: z.int() });

const archiveOf = (store: Store, job: string): string =>
  join(jobFolder(store.dataFolder, job), 'log.jsonl');

/** Moves an ended job's log to a file: a header line, then the entries byte for byte. */
export async function archiveLog(store: Store, job: string): Promise<void> {
  const length = await store.redis.llen(`errand:log:${job}`);
  if (length === 0 || (await store.redis.hexists(`errand:job:${job}`, 'events'))) {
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
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await replaceFiles([{ path: archiveOf(store, job), content: lines() }], folder);
  await rm(join(folder, FILES_FILE), { force: true });
  const { verdict } = await store.call('archived', { job, events, final_at: finalAt });
  if (verdict === 'gone') await removeTree(folder);
}

function checkHeader(job: string, line: string): void {
  const { format } = Header.parse(JSON.parse(line));
  if (format > FORMAT) throw new NewerFormatError(`The log of ${job}`, format, FORMAT);
}

export async function readFinalEntry(store: Store, job: string, offset: number): Promise<string> {
  const path = archiveOf(store, job);
  const [header = ''] = (await text(createReadStream(path, { end: HEADER_BYTES }))).split('\n');
  checkHeader(job, header);
  return text(createReadStream(path, { start: offset }));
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
    yield lines.slice(Math.max(0, after + 1 - nextLine));
    nextLine += lines.length;
  }
}
