import { appendFileSync, closeSync, fdatasync, openSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import { z } from 'zod';
import { apply, fold, type Log, LogEntry, stamp } from '#agent';
import { parseJson } from '#base';
import { JobInput } from '#protocol';

/** The first line of a log file. Each further line is an entry. */
const Header = z.object({ id: z.string(), input: JobInput });
export type Header = z.infer<typeof Header>;

export interface FileLog extends Log {
  close(): void;
}

export interface LogListener {
  onEntry: (entry: LogEntry) => void;
  /** The file can take no more, so the run must stop. */
  onFailure: (error: unknown) => void;
}

/** A log that lives in memory alone. */
export function logOf(entries: LogEntry[], onEntry?: LogListener['onEntry']): Log {
  const state = fold(entries);
  return {
    state,
    append(entry) {
      const stamped = stamp(entry);
      apply(state, stamped);
      onEntry?.(stamped);
    },
    sync: () => Promise.resolve(),
  };
}

/** Each entry is in the file before anybody hears of it, so a kill loses none. */
export function createLog(path: string, header: Header, listener: LogListener): FileLog {
  const file = openSync(path, 'wx', 0o600);
  let isBroken = false;
  const fail = (error: unknown): void => {
    isBroken = true;
    listener.onFailure(error);
  };
  const write = (line: Header | LogEntry): void => {
    try {
      // Nothing may follow a torn line.
      if (!isBroken) appendFileSync(file, `${JSON.stringify(line)}\n`);
    } catch (error) {
      fail(error);
    }
  };
  write(header);
  return {
    ...logOf([], (entry) => {
      write(entry);
      listener.onEntry(entry);
    }),
    sync: () => promisify(fdatasync)(file).catch(fail),
    close: () => closeSync(file),
  };
}

export interface StoredLog {
  header: Header | undefined;
  /** Up to the first line that cannot be read. */
  entries: LogEntry[];
  /** `torn`: only the last line is unfinished, as a kill or a full disk leaves it. */
  condition: 'whole' | 'torn' | 'damaged';
}

export async function readLog(path: string): Promise<StoredLog> {
  const lines = (await readFile(path, 'utf8')).split('\n');
  const tail = lines.pop();
  const header = Header.safeParse(parseJson(lines[0] ?? '')).data;
  const entries: LogEntry[] = [];
  for (const line of header ? lines.slice(1) : []) {
    const entry = LogEntry.safeParse(parseJson(line)).data;
    if (!entry) break;
    entries.push(entry);
  }
  const isDamaged = entries.length + (header ? 1 : 0) < lines.length;
  return { header, entries, condition: isDamaged ? 'damaged' : tail ? 'torn' : 'whole' };
}
