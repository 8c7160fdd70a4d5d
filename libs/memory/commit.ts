import { join } from 'node:path';
import type { EndedCall, Message } from '#agent';
import { replaceFiles } from '#base/disk';
import type { Summary } from '#protocol';
import { type MemoryFile, replacing, sha256, storedTime, toJson } from './files.js';
import { type MemoryFolder, FORMAT, type State, tailDigest } from './folder.js';
import { addRecent, learn } from './lessons.js';
import { detachImages, toStoredItems, toMessages, type Turn, turnFile } from './messages.js';

const BOM = '\uFEFF';

type Update = [file: MemoryFile, content: string];

interface EndedJob {
  job: string;
  model: string;
  /** The job's messages, from its prompt on. */
  messages: Message[];
  calls: EndedCall[];
  /** Set if the job had to make room. `summary` covers the first `summarised` messages. */
  cut?: { kept: Message[]; summary?: Summary; summarised: number };
}

/**
 * Adds a job to the folder, once, however often it is called and wherever a call was cut short.
 * state.json is written before the files that it describes, so a repeat can tell which were written.
 */
export async function commitJob(
  folder: MemoryFolder,
  ended: EndedJob,
  staging: string,
): Promise<void> {
  const { path, files, position, foreign, total } = folder;
  const { job, model, calls, cut } = ended;
  if (position.last_job === job) return;

  const images = new Map<string, Buffer>();
  const messages = detachImages(ended.messages, images);
  const kept = cut && detachImages(cut.kept, new Map());
  const items = toStoredItems(files.conversation.value ?? [], messages, kept);
  const conversation = BOM + toJson(items);
  const turns: Turn[] = [
    { job: null, first: position.messages, messages: foreign },
    { job, first: total, messages },
  ].filter((turn) => turn.messages.length > 0);

  const alreadyWritten = files.state.value?.last_job === job ? files.state.value.written : [];
  const updated = (file: MemoryFile, before: unknown[], after: unknown[]): Update[] => {
    if (file.bytes && alreadyWritten.includes(sha256(file.bytes)))
      return [[file, file.bytes.toString()]];
    return after === before && !file.damaged ? [] : [[file, toJson(after)]];
  };
  const others = [
    ...updated(files.recent, folder.recent, addRecent(folder.recent, calls)),
    ...updated(files.lessons, folder.lessons, learn(folder.lessons, calls)),
  ];

  const stored = toMessages(items);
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
    written: others.map(([, content]) => sha256(content)),
  };
  await replaceFiles(
    [
      ...[...images].map(([name, content]) => ({ path: join(path, name), content })),
      ...turns.map((turn, index) => turnFile(path, position.turns + index + 1, turn)),
      ...replacing(files.state, toJson(state)),
      ...others.flatMap(([file, content]) => replacing(file, content)),
      ...replacing(files.conversation, conversation),
    ],
    staging,
  );
}

/** Only distillations write summary.json. */
export async function saveSummary(
  folder: MemoryFolder,
  notes: Summary,
  staging: string,
): Promise<void> {
  const content = { ...notes, created_at: storedTime(notes.created_at), covers: folder.total };
  await replaceFiles(replacing(folder.files.summary, toJson(content)), staging);
}
