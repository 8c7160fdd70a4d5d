// Takes back the disk that a stopped command took. None of this needs Redis or free space.
import * as fs from 'node:fs';
import { join } from 'node:path';
import { shorten } from '#base';
import { HOME_FOLDERS } from './folders.js';
import { countBytes, LARGE_FILE_BYTES, type Measurement } from './measure.js';
import { scan, type ScanEntry, unlessChanged } from './scan.js';

const MAX_NAMED_FILES = 10;
const NAME_CHARS = 200;
const EDIT_BYTES = LARGE_FILE_BYTES;
const { O_WRONLY, O_CREAT, O_NOFOLLOW, O_NONBLOCK, S_IWUSR } = fs.constants;

/** A session has a note here for each file that a caller uploaded lately, since no command made that. */
export function uploadNotesFolder(session: string): string {
  return join(session, 'staging', 'uploaded');
}

export async function noteUpload(session: string, file: fs.Stats): Promise<void> {
  await fs.promises.mkdir(uploadNotesFolder(session), { recursive: true });
  // The note is as long as the file, and all of it is a hole. Renewing it must not empty it.
  const note = await fs.promises.open(uploadNotePath(session, file), O_WRONLY | O_CREAT);
  await note.truncate(file.size).finally(() => note.close());
}

function uploadNotePath(session: string, { ino, birthtimeMs }: fs.Stats): string {
  return join(uploadNotesFolder(session), `${ino}-${birthtimeMs}`);
}

interface ReclaimLimits {
  /** What was last written before this time stays, even if the rest is not enough. */
  from?: number;
  /** This much of small files in older folders stays. */
  editBytes?: number;
}

export class Reclaimer {
  private readonly named: string[] = [];
  private unnamed = 0;

  constructor(
    private readonly session: string,
    /** The folders of the session that the command could write in. */
    private readonly folders: string[],
    /** When the command started. */
    private readonly since: number,
    /** The session before the command, or else as early in it as it was measured, if it was. */
    private readonly earlier: Measurement | undefined,
  ) {}

  /** Says what was done, in a sentence that starts with a space, or gives an empty text. */
  describe(): string {
    const more = this.named.length > 0 ? 'more ' : '';
    const all = [
      ...this.named,
      ...(this.unnamed > 0 ? [`${this.unnamed} ${more}files and folders`] : []),
    ];
    return all.length > 0 ? ` Files that it wrote were taken back: ${all.join(', ')}.` : '';
  }

  /**
   * Takes ever harsher steps for as long as one is needed. A command is stopped in the middle of its
   * flood, and what it had finished before may be the only copy of something. So the later half of
   * what it wrote goes first.
   */
  async reclaimWhile(
    isNeeded: () => Promise<boolean>,
    { from, editBytes = EDIT_BYTES }: ReclaimLimits = {},
  ): Promise<void> {
    if (!(await isNeeded())) return;
    const starts =
      from === undefined
        ? [await this.findTimeToWrite(this.since, (total) => total / 2), this.since]
        : [from];
    const steps = starts.flatMap((start) => [
      () => this.emptyLargeFiles(start),
      () => this.removeNewFiles(start, Infinity),
      () => this.cutGrownFiles(start),
      async () => this.removeNewFiles(start, await this.findTimeToWrite(start, () => editBytes)),
    ]);
    for (const step of steps) {
      await step();
      if (!(await isNeeded())) return;
    }
  }

  /**
   * Emptying a file frees it even while it has another name or a process has it open. A read-only
   * one is removed, because git and other caches trust such a file for as long as it exists.
   */
  emptyLargeFiles(from = this.since): Promise<void> {
    return this.visit(from, (entry) => {
      const { stats, at } = entry;
      if (!stats.isFile() || !this.isNew(entry) || countBytes(stats) < LARGE_FILE_BYTES) return;
      const isWritable = (stats.mode & S_IWUSR) !== 0;
      if (isWritable) truncate(entry, 0);
      else fs.unlinkSync(at);
      this.note(entry, isWritable ? 'emptied' : 'removed');
    });
  }

  private cutGrownFiles(from: number): Promise<void> {
    return this.visit(from, (entry) => {
      const size = this.findSizeToCutTo(entry);
      if (size === undefined) return;
      truncate(entry, size);
      this.note(entry, `cut to ${size} bytes`);
    });
  }

  /** For an older file that has grown much, gives a size that it is known not to have passed. */
  private findSizeToCutTo(entry: ScanEntry): number | undefined {
    if (!this.earlier || !entry.stats.isFile() || this.isNew(entry)) return undefined;
    const size = this.findEarlierSize(entry) ?? LARGE_FILE_BYTES;
    return entry.stats.size >= size + LARGE_FILE_BYTES ? size : undefined;
  }

  /**
   * Removes new files of any size, and new folders that end up empty. In an older folder a new
   * file may be an edited one, as after `sed -i`, so there only those from `editsUntil` on go.
   */
  private removeNewFiles(from: number, editsUntil: number): Promise<void> {
    return this.visit(from, (entry) => {
      const { at, stats, parent } = entry;
      if (!this.isNew(entry)) return;
      if (stats.isDirectory()) fs.rmdirSync(at);
      else if (stats.ctimeMs >= editsUntil || parent.birthtimeMs > this.since) fs.unlinkSync(at);
      else return;
      this.unnamed++;
    });
  }

  /** The time at which the bytes that the command wrote from `from` on passed a part of their total. */
  private async findTimeToWrite(from: number, partOf: (total: number) => number): Promise<number> {
    const written = new Map<number, number>();
    let total = 0;
    await this.visit(from, (entry) => {
      const time = Math.floor(entry.stats.ctimeMs);
      const kept = this.isNew(entry) ? 0 : (this.findSizeToCutTo(entry) ?? Infinity);
      const added = Math.max(0, countBytes(entry.stats) - kept);
      written.set(time, (written.get(time) ?? 0) + added);
      total += added;
    });
    let left = partOf(total);
    const times = [...written.keys()].toSorted((a, b) => a - b);
    return times.find((time) => (left -= written.get(time) ?? 0) < 0) ?? Infinity;
  }

  /** Visits what has changed from a time on, by its path from the session's folder. */
  private async visit(from: number, act: (entry: ScanEntry) => void): Promise<void> {
    for (const folder of this.folders) {
      await scan(join(this.session, folder), 'change', (entry) => {
        const { stats, path } = entry;
        if (stats.ctimeMs >= from)
          unlessChanged(() => act({ ...entry, path: `${folder}/${path}` }));
      });
    }
  }

  private isNew(entry: ScanEntry): boolean {
    return entry.stats.birthtimeMs > this.since && this.findEarlierSize(entry) === undefined;
  }

  private findEarlierSize({ stats, path }: ScanEntry): number | undefined {
    const upload = fs.statSync(uploadNotePath(this.session, stats), { throwIfNoEntry: false });
    if (upload && upload.mtimeMs > this.since) return upload.size;
    // A new file can get the inode of one that was removed.
    const byInode =
      stats.birthtimeMs > this.since ? undefined : this.earlier?.largeFiles.get(stats.ino);
    return byInode ?? this.earlier?.largeFiles.get(path);
  }

  private note({ path }: ScanEntry, what: string): void {
    const top = path.startsWith(`${HOME_FOLDERS.model}/`) ? '~/' : '';
    const inFolder = Buffer.from(top + path.slice(path.indexOf('/') + 1), 'latin1');
    const name = shorten(inFolder.toString(), NAME_CHARS);
    if (this.named.length < MAX_NAMED_FILES) this.named.push(`${JSON.stringify(name)} ${what}`);
    else this.unnamed++;
  }
}

function truncate({ at, stats }: ScanEntry, size: number): void {
  const fd = fs.openSync(at, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    if (fs.fstatSync(fd).ino === stats.ino) fs.ftruncateSync(fd, size);
  } finally {
    fs.closeSync(fd);
  }
}
