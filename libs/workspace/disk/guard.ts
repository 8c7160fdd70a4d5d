import { basename } from 'node:path';
import { errorMessage, onAbort } from '#base';
import { MB } from '#base/disk';
import { type Disk, LOOK_EVERY_MS } from './disk.js';
import { markFileTime } from './file-clock.js';
import { COMMAND_FOLDERS, HOME_FOLDERS } from './folders.js';
import { type DiskLimit, DiskLimitError } from './limits.js';
import { outlastFullDisk } from './outage.js';
import { Watch, type Writer } from './watch.js';

type Work<T> = (signal: AbortSignal) => Promise<T>;

/** A command that frees space may still write a little, as git does with its index. */
const OF_THE_JOB: Writer = {
  folders: COMMAND_FOLDERS,
  originals: ['workspace', HOME_FOLDERS.model],
  negligibleBytes: 64 * 1024,
};

const WRITERS = {
  /** It may free space, so it also starts past a limit. */
  command: OF_THE_JOB,
  /** It only writes, so it does not. */
  edit: OF_THE_JOB,
  /** A set-up or check with a home of its own. What errand replaces in the other homes is a copy. */
  stage: { ...OF_THE_JOB, originals: ['workspace', HOME_FOLDERS.setup] },
  /** errand's own git leaves nothing half done in the workspace. Once it is done, its work stands. */
  git: { folders: ['repo/store'], originals: [], negligibleBytes: 2 * MB },
} satisfies Record<string, Writer>;
export type WriterKind = keyof typeof WRITERS;

interface Resident {
  kill: () => void;
  exited: Promise<unknown>;
}

/** Keeps one job's writes within the disk's limits. */
export interface DiskGuard {
  /** Counts bytes that are about to be written. It throws a `DiskLimitError` if they may not be. */
  reserve: (bytes: number) => Promise<void>;
  /** Stops work that takes its key past a limit, and then throws a `DiskLimitError`. */
  watch: <T>(writer: WriterKind, signal: AbortSignal, work: Work<T>) => Promise<T>;
  /**
   * Watches a process that goes on between calls, such as an MCP server. It is killed whenever the
   * job is stopped, since any of the job's processes may be the writer.
   */
  adopt: (process: Resident) => void;
  /** Why the job was stopped between calls, since this was last asked. */
  takeStops: () => string[];
  /** Repeats work that failed because others had filled the disk, once there is room again. */
  outlast: <T>(signal: AbortSignal | undefined, work: () => Promise<T>) => Promise<T>;
  /** Counts what was written with no watch, such as the session's memory. */
  remeasure: () => Promise<void>;
  /** Whether the disk has had nothing free since a time of `performance.now()`. */
  wasFullSince: (time: number) => boolean;
}

/** For a user's own folder, whose disk is the user's to fill. */
export const UNGUARDED: DiskGuard = {
  reserve: () => Promise.resolve(),
  watch: (_, signal, work) => work(signal),
  adopt: () => undefined,
  takeStops: () => [],
  outlast: (_, work) => work(),
  remeasure: () => Promise.resolve(),
  wasFullSince: () => false,
};

/** `session` is the session's folder, and `job` is the id for the log. */
export function guardSession(disk: Disk, key: string, session: string, job?: string): DiskGuard {
  const { logger, metrics } = disk.options;
  /** A command that is tried again fills the file that it left, which no longer looks new. */
  let wasStopped = false;
  const residents = new Set<Resident>();
  const stops: string[] = [];
  let calls = 0;
  /** The watch over the residents while no call has one. */
  let idleWatch: { end: AbortController; ended: Promise<unknown> } | undefined;

  async function stop(watch: Watch, limit: DiskLimit): Promise<DiskLimitError> {
    wasStopped = true;
    for (const resident of residents) resident.kill();
    await Promise.allSettled([...residents].map(({ exited }) => exited));
    const error = await watch.reclaim(limit);
    metrics.stops.inc({ resource: 'disk' });
    const about = { job, key, session: basename(session), limit: limit.kind };
    logger.warn(about, 'a job was stopped from filling the disk');
    return error;
  }

  async function guard<T>(writer: WriterKind, signal: AbortSignal, work: Work<T>): Promise<T> {
    const isNear = disk.isWatched(key, await disk.settledRoom());
    const watch = new Watch(disk, key, session, WRITERS[writer], await markFileTime(session));
    try {
      const passed = isNear || wasStopped ? await watch.measureStart() : undefined;
      if (passed && writer === 'edit') throw refuse(passed);
      const { result, stoppedAt } = await runWatched(watch, signal, work);
      if (writer === 'git' && result.status === 'fulfilled') {
        await disk.remeasure(key, session);
        return result.value;
      }
      // A cancelled command, or one that is too quick for a look, can have filled the disk too.
      const limit = stoppedAt ?? (await watch.lookAtEnd());
      if (limit) throw await stop(watch, limit);
      if (result.status === 'rejected') throw result.reason;
      return result.value;
    } finally {
      watch.close();
    }
  }

  function startIdleWatch(): void {
    if (idleWatch || calls > 0 || residents.size === 0) return;
    const end = new AbortController();
    const ended = guard('command', end.signal, untilAborted)
      .catch((error: unknown) => stops.push(errorMessage(error)))
      .finally(() => (idleWatch = undefined));
    idleWatch = { end, ended };
  }

  async function endIdleWatch(): Promise<void> {
    idleWatch?.end.abort();
    await idleWatch?.ended;
  }

  return {
    async watch(writer, signal, work) {
      calls++;
      try {
        await endIdleWatch();
        return await guard(writer, signal, work);
      } finally {
        calls--;
        startIdleWatch();
      }
    },
    adopt(resident) {
      residents.add(resident);
      startIdleWatch();
      const release = async (): Promise<void> => {
        residents.delete(resident);
        if (residents.size === 0) await endIdleWatch();
        startIdleWatch();
      };
      void resident.exited.then(release, release);
    },
    takeStops: () => stops.splice(0),
    async reserve(bytes) {
      const limit = await disk.reserve(key, session, bytes);
      if (limit) throw refuse(limit);
    },
    outlast: (signal, work) => outlastFullDisk(disk.options, signal, work),
    remeasure: () => disk.remeasure(key, session),
    wasFullSince: (time) => disk.space().isFull || disk.lastFullAt >= time,
  };
}

function untilAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => void onAbort(signal, resolve));
}

function refuse(limit: DiskLimit): DiskLimitError {
  return new DiskLimitError(limit, { isBystander: limit.kind === 'floor' });
}

async function runWatched<T>(
  watch: Watch,
  signal: AbortSignal,
  work: Work<T>,
): Promise<{ result: PromiseSettledResult<T>; stoppedAt: DiskLimit | undefined }> {
  const stop = new AbortController();
  const unlink = onAbort(signal, () => stop.abort(signal.reason));
  let stoppedAt: DiskLimit | undefined;
  let looking: Promise<unknown> | undefined;
  async function look(): Promise<void> {
    // A look that fails, as it does without descriptors, is made again at the next tick.
    stoppedAt ??= await watch.look().catch(() => undefined);
    if (stoppedAt) stop.abort();
    looking = undefined;
  }
  const timer = setInterval(() => void (stoppedAt ?? (looking ??= look())), LOOK_EVERY_MS);
  const [result] = await Promise.allSettled([work(stop.signal)]);
  clearInterval(timer);
  unlink();
  await looking;
  return { result, stoppedAt };
}
