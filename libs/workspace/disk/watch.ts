import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ENTRY_BYTES, MB, type Space } from '#base/disk';
import { keepWatchNote } from './abandoned.js';
import { type Disk, LOOK_EVERY_MS, type Suspect } from './disk.js';
import { markFileTime } from './file-clock.js';
import { type DiskLimit, DiskLimitError } from './limits.js';
import { measureFolder, type Measurement, measureNamelessFiles } from './measure.js';
import { Reclaimer } from './reclaim.js';

/** What a bystander may go on writing while the command that filled the disk is being stopped. */
const BYSTANDER_BYTES = 16 * MB;
const HALVE_EVERY_MS = 1000;
const MAX_HALVINGS = 2;
/** After a measurement, a watch rests this many times as long as that took. */
const REST_FACTOR = 3;
const QUIET_BYTES = 256 * 1024;
/** Others' deletions can hide what a command writes, so even a quiet disk is no proof for long. */
const QUIET_MS = 2000;

export interface Writer {
  /** The folders of its session from which files are taken back. */
  folders: string[];
  /**
   * The folders whose files it may replace with the only copy of their content, as gunzip does.
   * Files come and go elsewhere in a session too, such as git's index, and mean no such thing.
   */
  originals: string[];
  /** What it may add past a limit. */
  negligibleBytes: number;
}

/** Follows how much one piece of work adds to its session, and judges whether it has to stop. */
export class Watch {
  private spaceAtStart: Space;
  private startedPastLimit = false;
  private first: Measurement | undefined;
  /** How much the session has grown since the work began, as of the last measurement. */
  private grown = 0;
  private addedEntries = 0;
  /** Whether originals have gone, whose content a new one may now be the only copy of. */
  private hasReplaced = false;
  /** The least that `grown` has been since the key was last within its limits. */
  private allowed = 0;
  private pastLimitSince: number | undefined;
  /** When the work last met a limit that it had not begun past, by the clock that dates files. */
  private metLimitAt: number | undefined;
  private limit: DiskLimit | undefined;
  private lastSpace: Space;
  /** Since the last measurement. `lostBytes` adds up each fall of the disk's free space. */
  private rest = { from: performance.now(), until: 0, lostBytes: 0 };
  private readonly suspect: Suspect = { part: 0, isStopping: false };
  private removeNote: (() => void) | undefined;

  constructor(
    private readonly disk: Disk,
    private readonly key: string,
    private readonly session: string,
    private readonly writer: Writer,
    /** When the work began, by the clock that dates files. */
    private readonly since: number,
  ) {
    this.spaceAtStart = disk.space();
    this.lastSpace = this.spaceAtStart;
  }

  /**
   * Measures the session before the work begins. Without this, new files show what it added. A file
   * that a background process makes during the measurement is new too.
   */
  async measureStart(): Promise<DiskLimit | undefined> {
    this.first = await measureFolder(this.session, this.since, this.writer.originals);
    const limit = await this.disk.record(this.key, this.session, this.first.bytes);
    this.startedPastLimit = limit !== undefined;
    this.spaceAtStart = this.disk.space();
    this.keepNote();
    return limit;
  }

  close(): void {
    this.removeNote?.();
    this.disk.suspects.delete(this.suspect);
  }

  /** Gives the limit at which the work has to stop, if it has to. */
  async look(): Promise<DiskLimit | undefined> {
    const space = this.disk.space();
    const began = performance.now();
    if (!this.isMeasurementDue(space, began)) return undefined;
    await this.measure({ isRunning: true });
    const ended = performance.now();
    this.rest = { from: ended, until: ended + (ended - began) * REST_FACTOR, lostBytes: 0 };
    return this.judge();
  }

  /** As `look`, for work that has ended. It waits while its turn to give way may yet come. */
  async lookAtEnd(): Promise<DiskLimit | undefined> {
    for (;;) {
      await this.measure({ isRunning: false });
      if (this.judge()) return this.limit;
      const mayBeNext =
        this.limit?.isSevere && this.halvings() < MAX_HALVINGS && this.tookTooMuch(MAX_HALVINGS);
      if (!mayBeNext) return undefined;
      await sleep(LOOK_EVERY_MS);
    }
  }

  /** Takes back as much as is needed of what stopped work wrote. Gives the error that tells of it. */
  async reclaim(limit: DiskLimit): Promise<DiskLimitError> {
    const tookMost = this.suspect.part > 1 / 2;
    const isBystander = limit.kind === 'floor' && (this.startedPastLimit || !tookMost);
    const reclaimer = new Reclaimer(this.session, this.writer.folders, this.since, this.first);
    // Work that merely wrote on after others had filled the disk keeps what it had written before.
    const isCause = limit.kind === 'quota' || this.tookTooMuch(MAX_HALVINGS);
    const from = isCause ? undefined : this.metLimitAt;
    if (await this.forfeitsLargeFiles()) await reclaimer.emptyLargeFiles();
    const { negligibleBytes } = this.writer;
    const isNeeded = async (): Promise<boolean> => {
      await this.measure({ isRunning: false });
      return this.limit?.isSevere === true && this.grown > negligibleBytes;
    };
    // Past a limit, each further command would add what the one before it was allowed to keep.
    const editBytes = this.startedPastLimit ? negligibleBytes : undefined;
    await reclaimer.reclaimWhile(isNeeded, { from, editBytes });
    return new DiskLimitError(limit, { reclaimed: reclaimer.describe(), isBystander });
  }

  /** The work went on between the last look and its end, so that look cannot tell what has gone. */
  private async forfeitsLargeFiles(): Promise<boolean> {
    if (this.startedPastLimit) await this.measure({ isRunning: false });
    return this.startedPastLimit && !this.hasReplaced;
  }

  private keepNote(): void {
    const { session, since } = this;
    const roomAtStart = this.spaceAtStart.room;
    this.removeNote ??= keepWatchNote(this.disk.options.dataFolder, {
      session,
      since,
      roomAtStart,
    });
  }

  /** A session cannot grow while the disk loses nothing, so a command that only waits costs little. */
  private isMeasurementDue(space: Space, now: number): boolean {
    const { lastSpace, rest, limit } = this;
    const lostInodes = lastSpace.freeInodes - space.freeInodes;
    rest.lostBytes += Math.max(0, lastSpace.freeBytes - space.freeBytes, lostInodes * ENTRY_BYTES);
    this.lastSpace = space;
    if (space.room < 0 && limit?.kind !== 'floor') return true;
    if (now < rest.until) return false;
    const mayBeNext = limit !== undefined && this.suspect.part > 0 && !this.startedPastLimit;
    return mayBeNext || rest.lostBytes > QUIET_BYTES || now - rest.from > QUIET_MS;
  }

  private async measure({ isRunning }: { isRunning: boolean }): Promise<void> {
    if (this.disk.isWatched(this.key)) {
      this.keepNote();
      const now = await measureFolder(this.session, this.since, this.writer.originals);
      const nameless = isRunning
        ? await measureNamelessFiles(join(this.session, 'workspace'), this.since)
        : 0;
      this.first ??= now;
      const bytesAtStart = this.first.bytes - this.first.newBytes;
      this.grown = now.bytes + nameless - bytesAtStart;
      const [before, left] = [this.first.originals, now.originals];
      this.hasReplaced = left.files < before.files || left.size < before.size;
      this.addedEntries = now.entries - (this.first.entries - this.first.newEntries);
      this.limit = await this.disk.record(this.key, this.session, now.bytes + nameless);
    } else {
      this.limit = undefined;
    }
    this.suspect.part = this.limit ? this.findPartOfLoss() : 0;
    if (!this.limit) {
      this.startedPastLimit = false;
      this.pastLimitSince = undefined;
      this.allowed = this.grown;
      return;
    }
    // When the disk fills, what a command had written until then may have been harmless.
    const isNews = this.pastLimitSince === undefined && !this.startedPastLimit;
    if (isNews) this.metLimitAt = await markFileTime(this.session);
    this.disk.suspects.add(this.suspect);
    const isForgiven = isNews && this.limit.kind !== 'quota';
    this.allowed = isForgiven ? this.grown : Math.min(this.allowed, this.grown);
    // Nobody else gives way while it is not known whether another's stop helps.
    if (this.disk.isStopping()) this.pastLimitSince = performance.now();
    this.pastLimitSince ??= performance.now();
  }

  private judge(): DiskLimit | undefined {
    if (!this.isToBlame()) return undefined;
    this.suspect.isStopping = true;
    return this.limit;
  }

  private isToBlame(): boolean {
    const { limit, grown, allowed } = this;
    if (!limit) return false;
    if (limit.kind === 'quota' || this.startedPastLimit)
      return grown - allowed > this.writer.negligibleBytes;
    return grown - allowed > BYSTANDER_BYTES || this.tookTooMuch(this.halvings());
  }

  /**
   * When the disk fills, work that took half of the lost room gives way at once. If none did, the
   * largest writers give way once this process's work has taken a quarter of it, and then an eighth.
   * So workers need no Redis to agree on an order, and a disk that another program has filled costs
   * no job its files.
   */
  private tookTooMuch(halvings: number): boolean {
    const { part } = this.suspect;
    if (this.grown <= this.writer.negligibleBytes) return false;
    if (halvings === 0) return part > 1 / 2;
    const parts = [...this.disk.suspects].map((suspect) => suspect.part);
    const together = parts.reduce((sum, each) => sum + each, 0);
    return part >= Math.max(...parts) / 2 && together > 1 / 2 ** (1 + halvings);
  }

  private findPartOfLoss(): number {
    const [before, now] = [this.spaceAtStart, this.disk.space()];
    const [taken, lost] = now.lacksInodes
      ? [this.addedEntries, before.freeInodes - now.freeInodes]
      : [this.grown, before.freeBytes - now.freeBytes];
    return Math.max(0, taken) / Math.max(1, taken, lost);
  }

  private halvings(): number {
    const now = performance.now();
    const steps = Math.floor((now - (this.pastLimitSince ?? now)) / HALVE_EVERY_MS);
    return Math.min(steps, MAX_HALVINGS);
  }
}
