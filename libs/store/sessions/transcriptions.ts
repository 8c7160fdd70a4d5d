// Only a worker has a sandbox to run ffmpeg in. So a transcription is a chore for any worker, which
// keeps its state in a file. The caller follows that, and a worker that takes over goes on from it.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { errorMessage, pause } from '#base';
import { removeOldFiles, replaceFiles, unlessMissing } from '#base/disk';
import { Refusal, refusals, type TranscribeOptions } from '#protocol';
import type { SessionFolders } from '../folders.js';
import { addChore, consumeChores, type StopChores } from '../queue/chores.js';
import type { Store } from '../store.js';
import { eraseIfGone, locateSession, type StoredSession } from './sessions.js';

/** How long a worker may take to begin, and then over one part. Its model server gets 10 minutes. */
const PATIENCE_MINUTES = { toBegin: 5, forPart: 15 };
const LOOK_EVERY_SECONDS = 0.2;
const ABANDONED_MS = 2 * 86_400_000;
const MAX_FOR_A_KEY = 32;
/** One key can take half of these. */
const AT_ONCE = 8;

const Request = z.object({
  id: z.uuid(),
  session: z.string(),
  path: z.string(),
  language: z.string().optional(),
});

const State = z.object({
  /** How many parts have been begun, and the texts of all but the last of those. */
  begun: z.number(),
  heard: z.array(z.string()),
  total: z.number(),
  outcome: z.union([z.object({ text: z.string() }), z.object({ error: z.string() })]).optional(),
});
type State = z.infer<typeof State>;

type Transcribe = (request: {
  key: string;
  folders: SessionFolders;
  path: string;
  language?: string;
  heard: string[];
  onPart: (heard: string[], total: number) => Promise<void>;
  signal: AbortSignal;
}) => Promise<string>;

/** `wanted` exists for as long as the caller waits. */
function locateFiles(
  folders: SessionFolders,
  id: string,
): Record<'folder' | 'state' | 'wanted', string> {
  const folder = join(folders.staging, 'transcriptions');
  return { folder, state: join(folder, id), wanted: join(folder, `${id}.wanted`) };
}

async function readState(path: string): Promise<State> {
  const json = await unlessMissing(readFile(path, 'utf8'));
  return json === undefined ? { begun: 0, heard: [], total: 0 } : State.parse(JSON.parse(json));
}

export async function requestTranscription(
  store: Store,
  { key, session, folders }: StoredSession & { key: string },
  path: string,
  options: TranscribeOptions,
): Promise<string> {
  const id = randomUUID();
  const files = locateFiles(folders, id);
  await mkdir(files.folder, { recursive: true });
  // An API process that has died has not collected its answer.
  await removeOldFiles(files.folder, ABANDONED_MS);
  await writeFile(files.wanted, '');
  try {
    const data = { id, session: session.id, path, language: options.language };
    if (!(await addChore(store, { path: ['audio', key, id], data, limits: [MAX_FOR_A_KEY] })))
      throw new Refusal('rate_limited', `This key is waiting for ${MAX_FOR_A_KEY} transcriptions.`);
    return await followState(files, options);
  } finally {
    await Promise.all([files.wanted, files.state].map((file) => rm(file, { force: true })));
    await eraseIfGone(store, session.id, folders);
  }
}

async function followState(
  files: ReturnType<typeof locateFiles>,
  { onProgress, signal }: TranscribeOptions,
): Promise<string> {
  let told = 0;
  let deadline = Date.now() + PATIENCE_MINUTES.toBegin * 60_000;
  while (Date.now() < deadline) {
    await pause(LOOK_EVERY_SECONDS, signal);
    if (!existsSync(files.wanted)) throw refusals.noSession();
    const { begun, total, outcome } = await readState(files.state);
    // A quick worker can be through with several parts between two looks.
    while (told < begun) {
      onProgress(++told, total);
      deadline = Date.now() + PATIENCE_MINUTES.forPart * 60_000;
    }
    if (outcome && 'text' in outcome) return outcome.text;
    if (outcome) throw new Refusal('conflict', outcome.error);
  }
  throw new Refusal('unavailable', 'No worker has got on with the transcription. Try again.');
}

export function consumeTranscriptions(
  store: Store,
  lockMs: number,
  transcribe: Transcribe,
): StopChores {
  async function run(data: unknown, signal: AbortSignal): Promise<undefined> {
    const { id, session, ...request } = Request.parse(data);
    const found = await locateSession(store, session);
    if (!found) return;
    const files = locateFiles(found.folders, id);
    let state = await readState(files.state);
    if (!existsSync(files.wanted) || state.outcome) return;
    async function save(changes: Partial<State>): Promise<void> {
      if (!existsSync(files.wanted)) return;
      state = { ...state, ...changes };
      await replaceFiles([{ path: files.state, content: JSON.stringify(state) }], files.folder);
    }
    async function onPart(heard: string[], total: number): Promise<void> {
      if (!existsSync(files.wanted)) throw new Error('The caller has left.');
      await save({ begun: heard.length + 1, total, heard });
    }
    try {
      const text = await transcribe({ ...request, ...found, heard: state.heard, onPart, signal });
      await save({ outcome: { text } });
    } catch (error) {
      if (signal.aborted) throw error;
      await save({ outcome: { error: errorMessage(error) } });
    } finally {
      await eraseIfGone(store, session, found.folders);
    }
  }
  return consumeChores(store, { queue: 'audio', concurrency: AT_ONCE, lockMs, run });
}
