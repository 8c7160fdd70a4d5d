import type { EndedCall, Message } from '#agent';
import { type NewFile, replaceFiles } from '#base/disk';
import type { Summary } from '#protocol';
import { toEntries, toMessages } from './conversation.js';
import { type MemoryFile, replacing, sha256, storedTime, toJson } from './files.js';
import { type Folder, tailDigest } from './folder.js';
import { type Turn, turnFile } from './history.js';
import { detachImages, imageFiles } from './images.js';
import { learn } from './lessons.js';
import { addRecent } from './recent.js';
import { FORMAT, type State } from './state.js';

const BOM = '\uFEFF';

export interface FinishedJob {
  job: string;
  model: string;
  /** All that the job said and heard, from its prompt on. */
  messages: Message[];
  calls: EndedCall[];
  /** If the job had to make room: what is left, and its summary of the first `summarised`. */
  cut?: { kept: Message[]; summary?: Summary; summarised: number };
}

/**
 * Adds a job to the folder, once, however often it is called and wherever a call was cut short.
 * state.json goes before the files that it describes, so a repeat can tell which of them came.
 */
export async function commitJob(
  folder: Folder,
  ended: FinishedJob,
  staging: string,
): Promise<void> {
  const { path, files, position, foreign, total } = folder;
  const { job, model, calls, cut } = ended;
  if (position.last_job === job) return;

  const images = new Map<string, Buffer>();
  const messages = detachImages(ended.messages, images);
  const kept = cut && detachImages(cut.kept, new Map());
  const entries = toEntries(files.conversation.value ?? [], messages, kept);
  const conversation = BOM + toJson(entries);
  const turns: Turn[] = [
    { job: null, first: position.messages, messages: foreign },
    { job, first: total, messages },
  ].filter((turn) => turn.messages.length > 0);

  const landed = files.state.value?.last_job === job ? files.state.value.written : [];
  const updated = (
    file: MemoryFile<unknown>,
    before: unknown[],
    after: unknown[],
  ): string | undefined => {
    if (file.bytes && landed.includes(sha256(file.bytes))) return file.bytes.toString();
    return after === before && !file.damaged ? undefined : toJson(after);
  };
  const others = [
    {
      file: files.recent,
      content: updated(files.recent, folder.recent, addRecent(folder.recent, calls)),
    },
    {
      file: files.lessons,
      content: updated(files.lessons, folder.lessons, learn(folder.lessons, calls)),
    },
  ].flatMap(({ file, content }) => (content === undefined ? [] : { file, content }));

  const stored = toMessages(entries);

  const state: State = {
    format: FORMAT,
    turns: position.turns + turns.length,
    messages: total + messages.length,
    last_job: job,
    model,
    conversation: {
      sha256: sha256(conversation),
      length: stored.length,
      tail_sha256: tailDigest(stored),
    },
    archived: position.archived || cut !== undefined,
    summary: cut?.summary
      ? { ...cut.summary, covers: total - folder.messages.length + cut.summarised }
      : position.summary,
    previous: position,
    replaces: folder.digest,
    written: others.map(({ content }) => sha256(content)),
  };
  await replaceFiles(
    [
      ...imageFiles(path, images),
      ...turns.map((turn, index): NewFile => turnFile(path, position.turns + index + 1, turn)),
      ...replacing(files.state, toJson(state)),
      ...others.flatMap(({ file, content }) => replacing(file, content)),
      ...replacing(files.conversation, conversation),
    ],
    staging,
  );
}

/** Only distillations write summary.json. */
export async function saveSummary(
  folder: Folder,
  summary: Summary,
  staging: string,
): Promise<void> {
  const content = { ...summary, created_at: storedTime(summary.created_at), covers: folder.total };
  await replaceFiles(replacing(folder.files.summary, toJson(content)), staging);
}
