// A worker can die between a command's filling the disk and its own taking the files back. So a watch
// that is near a limit keeps a note, from which any process can do that in its place.
import { closeSync, lstatSync, mkdirSync, openSync, rmSync, utimesSync } from 'node:fs';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MB, measureSpace } from '#base/disk';
import type { Logger } from '#base/telemetry';
import { COMMAND_FOLDERS } from './folders.js';
import { measureFolder } from './measure.js';
import { Reclaimer } from './reclaim.js';
import { readNames } from './scan.js';

const RENEW_MS = 500;
const ABANDONED_MS = 4000;
/** A command that wrote less than this part of the lost room did not fill the disk. */
const LEAST_PART = 1 / 32;
const NOTE_NAME = /^([\d.]+)\+(-?\d+)\+(.+)$/;

interface WatchNote {
  session: string;
  since: number;
  roomAtStart: number;
}

interface Floor {
  dataFolder: string;
  floorMb: number;
  logger: Logger;
}

const notesFolder = (dataFolder: string): string => join(dataFolder, 'watches');

/** The note is all in its name, so it needs no free block. Gives the function that removes it. */
export function keepWatchNote(dataFolder: string, note: WatchNote): () => void {
  const session = relative(dataFolder, note.session).replaceAll('/', '+');
  const name = `${note.since}+${Math.round(note.roomAtStart)}+${session}`;
  const path = join(notesFolder(dataFolder), name);
  function renew(): void {
    try {
      mkdirSync(notesFolder(dataFolder), { recursive: true });
      closeSync(openSync(path, 'a'));
      utimesSync(path, new Date(), new Date());
    } catch {
      // The disk is full already. The watch itself goes on without a note.
    }
  }
  renew();
  const renewal = setInterval(renew, RENEW_MS);
  return () => {
    clearInterval(renewal);
    rmSync(path, { force: true });
  };
}

/** Acts on the notes that nobody renews, and removes them. Gives the number of those that are left. */
export async function settleAbandonedWatches(floor: Floor): Promise<number> {
  const folder = notesFolder(floor.dataFolder);
  let live = 0;
  for (const name of readNames(folder)) {
    const [, since, roomAtStart, path] = NOTE_NAME.exec(name) ?? [];
    const stats = lstatSync(join(folder, name), { throwIfNoEntry: false });
    if (!path || !stats) continue;
    if (Date.now() - stats.mtimeMs < ABANDONED_MS) {
      live++;
      continue;
    }
    const session = join(floor.dataFolder, ...path.split('+'));
    await reclaim(floor, { session, since: Number(since), roomAtStart: Number(roomAtStart) });
    rmSync(join(folder, name), { force: true });
  }
  return live;
}

/** Run this first at start-up, since neither the sandbox nor Redis can start on a full disk. */
export async function recoverDisk(floor: Floor): Promise<void> {
  const deadline = performance.now() + ABANDONED_MS + RENEW_MS;
  const isLow = (): boolean => measureSpace(floor.dataFolder, floor.floorMb).room < 0;
  while (isLow() && (await settleAbandonedWatches(floor)) > 0 && performance.now() < deadline) {
    await sleep(RENEW_MS / 5);
  }
}

async function reclaim(
  { dataFolder, floorMb, logger }: Floor,
  { session, since, roomAtStart }: WatchNote,
): Promise<void> {
  // A command that began below the floor answers only for what the disk has lost since.
  const enough = roomAtStart < 0 ? roomAtStart - MB : 0;
  const findRoom = (): number => measureSpace(dataFolder, floorMb).room;
  const room = findRoom();
  if (room >= enough) return;
  const { newBytes } = await measureFolder(session, since);
  if (newBytes < (roomAtStart - room) * LEAST_PART) return;
  const reclaimer = new Reclaimer(session, COMMAND_FOLDERS, since, undefined);
  await reclaimer.reclaimWhile(() => Promise.resolve(findRoom() < enough));
  const about = { session: relative(dataFolder, session) };
  logger.warn(about, "a lost worker's command had filled the disk, and its files were taken back");
}
