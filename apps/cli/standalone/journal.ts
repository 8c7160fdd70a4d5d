import { createHash } from 'node:crypto';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { closeOpenCalls, type Log, type LogEntry } from '#agent';
import { messageOf, oneLine, randomId } from '#base';
import { removeTree, unlessMissing } from '#base/disk';
import { rememberRun } from '#runtime';
import {
  createLog,
  type FileLog,
  type Header,
  type LogListener,
  logOf,
  readLog,
} from './file-log.js';
import { INSTANCE, isAlive } from './instance.js';
import { withLock } from './lock.js';

const STAGING = '.staging-';

/** The logs of the turns that a memory folder does not have yet. */
export interface Journal {
  begin(header: Header, listener: LogListener): FileLog;
  /** Adds a turn to the memory folder. Its log stays if that fails, for the next start. */
  commit(header: Header, log: Log): Promise<void>;
  discard(header: Header): Promise<void>;
  /** Commits the turns of processes that were killed. */
  recover(): Promise<void>;
}

/** Every process that is given the same `parent` and `memory` opens the same journal. */
export async function openJournal(
  parent: string,
  memory: string,
  warn: (message: string) => void,
): Promise<Journal> {
  const folder = join(parent, createHash('sha256').update(memory).digest('hex').slice(0, 32));
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const lock = join(folder, 'lock');
  const pathOf = ({ id }: Header): string => join(folder, `${INSTANCE}.${id}.jsonl`);

  /** Gives what went wrong, if anything did. */
  async function remember(header: Header, { state }: Log): Promise<string | undefined> {
    let problem: string | undefined;
    const log: Log = {
      ...logOf([], (entry: LogEntry) => {
        if (entry.type === 'warning') problem = entry.data.message;
      }),
      state,
    };
    if (!state.start) return undefined;
    await withStaging(memory, (staging) => rememberRun(header, log, { memory, staging })).catch(
      (error: unknown) => (problem = `The memory folder cannot be written (${messageOf(error)}).`),
    );
    return problem;
  }

  async function recoverLog(path: string): Promise<void> {
    const { header, entries, condition } = await readLog(path);
    const log = logOf(entries);
    if (header && log.state.start) {
      closeOpenCalls(log);
      const problem = await remember(header, log);
      if (problem) return warn(`${problem} An interrupted run is kept in ${path}.`);
      const torn = condition === 'torn' ? ', but for its unfinished last event' : '';
      warn(`The interrupted run "${oneLine(header.input.prompt, 60)}" is now in memory${torn}.`);
    }
    if (condition === 'damaged') throw new Error('a line cannot be read');
    await rm(path);
  }

  async function recover(): Promise<void> {
    const abandoned = (await readdir(folder)).filter(
      (name) => name.endsWith('.jsonl') && !isAlive(name),
    );
    for (const path of abandoned.map((name) => join(folder, name))) {
      await recoverLog(path).catch(async (error: unknown) => {
        await rename(path, `${path}.bad`);
        warn(`The log of an earlier run is damaged (${messageOf(error)}). It is now ${path}.bad.`);
      });
    }
    await removeAbandonedStaging(memory);
  }

  const discard = (header: Header): Promise<void> => rm(pathOf(header), { force: true });
  return {
    begin: (header, listener) => createLog(pathOf(header), header, listener),
    commit: (header, log) =>
      withLock(lock, async () => {
        // A commit is only safe to repeat until another one follows it.
        await recover();
        const message = await remember(header, log);
        if (message === undefined) await discard(header);
        else log.append({ type: 'warning', data: { code: 'memory_not_saved', message } });
      }),
    discard,
    recover: () => withLock(lock, recover),
  };
}

/** The memory folder can be on any file system, so its files are staged inside it. */
export async function withStaging<T>(
  memory: string,
  work: (staging: string) => Promise<T>,
): Promise<T> {
  const staging = join(memory, `${STAGING}${INSTANCE}-${randomId(4)}`);
  await mkdir(staging, { recursive: true, mode: 0o700 });
  try {
    return await work(staging);
  } finally {
    await removeTree(staging);
  }
}

async function removeAbandonedStaging(memory: string): Promise<void> {
  const names = (await unlessMissing(readdir(memory))) ?? [];
  const abandoned = names.filter(
    (name) => /^\.staging-\d+-\w{8}-\w{4}$/.test(name) && !isAlive(name.slice(STAGING.length)),
  );
  await Promise.allSettled(abandoned.map((name) => removeTree(join(memory, name))));
}
