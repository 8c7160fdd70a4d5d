// A turn is logged to a file until the memory folder has it, so that a kill loses nothing.
import { createHash } from 'node:crypto';
import { appendFileSync, existsSync } from 'node:fs';
import { mkdir, open, readdir, readFile, rename, rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { applyEntry, fold, LogEntry, stampEntry } from '#agent';
import { errorMessage, oneLine, parseJson, randomId, stringifyJson } from '#base';
import { removeTree, unlessMissing } from '#base/disk';
import { JobId, JobInput } from '#protocol';
import { finishRun } from '#runtime';
import { IS_WINDOWS } from '#sandbox';
import { INSTANCE, isAlive, stateFolder, withLock } from './instance.js';

const STAGING = /^\.staging-(\d+-\w{8})-\w{4}$/;

/** The first line of a log file. Each further line is an entry. */
const Header = z.object({
  id: JobId,
  input: JobInput,
  /** The turn has left a marker in the memory folder. If that is gone, so is the conversation. */
  marked: z.boolean().default(false),
});
type Header = z.infer<typeof Header>;

export interface TurnFile {
  write(entry: LogEntry): void;
  sync(): Promise<void>;
  /** Runs the turn's write to the memory folder, while no other process writes to it. */
  aroundCommit: (commit: (staging: string) => Promise<void>) => Promise<void>;
  /** A file that is kept is recovered at the next start. */
  close(keep: boolean): Promise<void>;
}

/** The log files that all processes keep for one memory folder. */
export interface Journal {
  memory: string;
  folder: string;
  warn: (message: string) => void;
}

/** Opens a memory folder's journal, and recovers the turns that were killed. */
export async function openJournal(memory: string, warn: Journal['warn']): Promise<Journal> {
  // On Windows, `c:\app` and `C:\App` are one folder, and so must share a lock.
  const name = IS_WINDOWS ? memory.toLowerCase() : memory;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 32);
  const journal = { memory, folder: join(stateFolder(), 'turns', digest), warn };
  await mkdir(journal.folder, { recursive: true, mode: 0o700 });
  await withLock(journal.folder, () => recoverAll(journal));
  return journal;
}

/** `onFailure` is told when the file can take no more. */
export async function openTurnFile(
  journal: Journal,
  { id, input }: Pick<Header, 'id' | 'input'>,
  onFailure: (error: unknown) => void,
): Promise<TurnFile> {
  const { memory, folder } = journal;
  const path = join(folder, `${INSTANCE}.${id}.jsonl`);
  const file = await open(path, 'wx', 0o600);
  const isNewMemory = !existsSync(memory);
  // A memory folder that cannot be written is reported when the turn ends.
  const marked = await mkdir(markerPath(memory, id), { recursive: true, mode: 0o700 }).then(
    () => true,
    () => false,
  );
  const header = { id, input: { ...input, env: {} }, marked };
  let isWritable = true;
  const fail = (error: unknown): void => {
    isWritable = false;
    onFailure(error);
  };
  const write = (line: Header | LogEntry): void => {
    try {
      // Nothing may follow a torn line.
      if (isWritable) appendFileSync(file.fd, `${stringifyJson(line)}\n`);
    } catch (error) {
      fail(error);
    }
  };
  write(header);
  return {
    write,
    sync: () => file.datasync().catch(fail),
    aroundCommit: (commit) =>
      withLock(folder, async () => {
        // A commit is only safe to repeat until another one follows it.
        await recoverAll(journal);
        await withStaging(memory, commit);
        await removeTurn(path, memory, header);
      }),
    async close(keep) {
      isWritable = false;
      await file.close();
      if (!keep) await removeTurn(path, memory, header);
      // This removes only a folder that the turn made and left empty.
      if (isNewMemory) await rmdir(memory).catch(() => undefined);
    },
  };
}

/** The marker is an empty folder, which git does not see. */
function markerPath(memory: string, job: string): string {
  return join(memory, `.turn-${job}`);
}

async function removeTurn(path: string, memory: string, header?: Header): Promise<void> {
  await rm(path, { force: true });
  if (header?.marked) await removeTree(markerPath(memory, header.id));
}

async function recoverAll(journal: Journal): Promise<void> {
  const { memory, folder, warn } = journal;
  const logs = (await readdir(folder)).filter((name) => name.endsWith('.jsonl') && !isAlive(name));
  for (const path of logs.map((name) => join(folder, name))) {
    await recover(journal, path).catch(async (error: unknown) => {
      await rename(path, `${path}.bad`);
      warn(`The log of an earlier run is damaged (${errorMessage(error)}). It is now ${path}.bad.`);
    });
  }
  const names = (await unlessMissing(readdir(memory))) ?? [];
  const abandoned = names.filter((name) => !isAlive(STAGING.exec(name)?.[1] ?? INSTANCE));
  await Promise.allSettled(abandoned.map((name) => removeTree(join(memory, name))));
}

async function recover({ memory, warn }: Journal, path: string): Promise<void> {
  const lines = (await readFile(path, 'utf8')).split('\n');
  // A kill or a full disk can leave the last line unfinished.
  const isTorn = Boolean(lines.pop());
  const header = Header.safeParse(parseJson(lines[0] ?? '')).data;
  const isForgotten = !existsSync(header?.marked ? markerPath(memory, header.id) : memory);
  if (isForgotten || lines.length === 0) return removeTurn(path, memory, header);
  if (!header) throw new Error('a line cannot be read');

  const entries = readEntries(lines.slice(1));
  const state = fold(entries);
  const { memoryError } = await finishRun({
    ...header,
    log: {
      state,
      append: (entry) => applyEntry(state, stampEntry(entry)),
      sync: () => Promise.resolve(),
    },
    folders: { root: memory, workspace: memory, memory, staging: memory },
    async aroundCommit(commit) {
      await withStaging(memory, commit);
      const torn = isTorn ? ', but for its unfinished last event' : '';
      warn(`The interrupted run "${oneLine(header.input.prompt, 60)}" is now in memory${torn}.`);
    },
  });
  if (memoryError) return warn(`${memoryError} An interrupted run is kept in ${path}.`);
  if (entries.length < lines.length - 1) throw new Error('a line cannot be read');
  await removeTurn(path, memory, header);
}

/** Gives the entries before the first line that cannot be read. */
function readEntries(lines: string[]): LogEntry[] {
  const parsed = lines.map((line) => LogEntry.safeParse(parseJson(line)).data);
  const end = parsed.includes(undefined) ? parsed.indexOf(undefined) : parsed.length;
  return parsed.slice(0, end).filter((entry) => entry !== undefined);
}

/** A memory folder can be on any file system, so its files are staged inside it. */
export async function withStaging<T>(
  memory: string,
  work: (staging: string) => Promise<T>,
): Promise<T> {
  const staging = join(memory, `.staging-${INSTANCE}-${randomId(4)}`);
  await mkdir(staging, { recursive: true, mode: 0o700 });
  return work(staging).finally(() => removeTree(staging));
}
