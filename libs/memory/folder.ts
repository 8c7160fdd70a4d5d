import { basename } from 'node:path';
import { z } from 'zod';
import { type Cut, LenientSummary, type Message, UNCUT } from '#agent';
import { type Lesson, NewerFormatError, type RecentStep, Summary } from '#protocol';
import { type MemoryFile, readMemoryFile, sha256 } from './files.js';
import { parseLessons, parseRecent } from './lessons.js';
import { measureHistory, readTurn, toMessages, type Turn } from './messages.js';

export const FORMAT = 1;

/** Where a folder stands after a commit. Messages are numbered from 0 over the whole history. */
const Position = z.object({
  /** How many files history/ has. */
  turns: z.int(),
  messages: z.int(),
  last_job: z.string().nullable(),
  /** The model of the last job, which also distils it. */
  model: z.string().nullable(),
  conversation: z.object({
    sha256: z.string().nullable(),
    length: z.int(),
    /** The digest of its last messages, which shows where another program's begin. */
    tail_sha256: z.string().nullable(),
  }),
  /** Something has left conversation.json. */
  archived: z.boolean(),
  /** A job made this summary to fit its window. It covers the messages before `covers`. */
  summary: Summary.extend({ covers: z.int() }).optional(),
});
type Position = z.infer<typeof Position>;

const START: Position = {
  turns: 0,
  messages: 0,
  last_job: null,
  model: null,
  conversation: { sha256: null, length: 0, tail_sha256: null },
  archived: false,
};

const State = Position.extend({
  format: z.literal(FORMAT),
  /**
   * The position before this commit. A commit writes conversation.json last, so it is unfinished,
   * and this position holds, while that file still has the digest `replaces`.
   */
  previous: Position,
  replaces: z.string().nullable(),
  /** The digests of the other files that the commit writes. */
  written: z.array(z.string()),
});
export type State = z.infer<typeof State>;

const JsonList = z.array(z.unknown());
const Versioned = z.looseObject({ format: z.int() });

/** Another program's summary has no `covers`, and counts as covering none of the messages. */
const SummaryFile = LenientSummary.extend({ covers: z.int().min(0).catch(0) });

type CoveringSummary = z.infer<typeof SummaryFile>;

/** A memory folder as it was read. Images are still file names. */
export interface MemoryFolder {
  path: string;
  files: Record<'conversation' | 'recent' | 'lessons', MemoryFile<unknown[]>> & {
    state: MemoryFile<State>;
    summary: MemoryFile;
  };
  /** The digest of conversation.json. */
  digest: string | null;
  position: Position;
  /** The conversation that the next job starts from. */
  messages: Message[];
  /** The last of `messages`, if another program added them and history/ lacks them. */
  foreign: Message[];
  /** The number of messages that the session has ever had. */
  total: number;
  summary: CoveringSummary | undefined;
  lessons: Lesson[];
  recent: RecentStep[];
  /** The names of unreadable files. Each counts as empty, and is kept as `.bad` when replaced. */
  damaged: string[];
}

export async function readFolder(path: string): Promise<MemoryFolder> {
  const [conversation, state, recent, lessons, summary] = await Promise.all([
    readMemoryFile(path, 'conversation.json', JsonList),
    readState(path),
    readMemoryFile(path, 'exact.json', JsonList),
    readMemoryFile(path, 'semantic.json', JsonList),
    readMemoryFile(path, 'summary.json', SummaryFile),
  ]);
  const files = { state, conversation, recent, lessons, summary };
  const digest = conversation.bytes ? sha256(conversation.bytes) : null;
  const messages = toMessages(conversation.value ?? []);
  const position = state.value
    ? positionAt(state.value, digest)
    : { ...START, ...(conversation.bytes && (await measureHistory(path))) };
  const isOurs = digest === position.conversation.sha256;
  const foreign = isOurs ? [] : findForeignMessages(messages, position);
  const total = position.messages + foreign.length;
  return {
    path,
    files,
    digest,
    // Messages that have left conversation.json are still in history/.
    position: { ...position, archived: position.archived || total > messages.length },
    messages,
    foreign,
    total,
    summary: laterSummary(summary.value, position.summary),
    lessons: parseLessons(lessons.value ?? []),
    recent: parseRecent(recent.value ?? []),
    damaged: Object.values(files).flatMap((file) => (file.damaged ? basename(file.path) : [])),
  };
}

/** What earlier jobs have left out and summarised of the conversation that the next one is given. */
export function startingCut({ summary, total, messages, position }: MemoryFolder): Cut {
  const covered = (summary?.covers ?? 0) - (total - messages.length);
  const summarised = Math.min(Math.max(0, covered), messages.length);
  return { ...UNCUT, summary, summarised, archived: position.archived };
}

export async function readSummary(path: string): Promise<Summary | undefined> {
  const [state, summary] = await Promise.all([
    readState(path),
    readMemoryFile(path, 'summary.json', SummaryFile),
  ]);
  return laterSummary(summary.value, state.value?.summary);
}

/** A job keeps its summary in state.json and a distillation in summary.json. The later one wins. */
function laterSummary(
  distilled?: CoveringSummary,
  ofJob?: CoveringSummary,
): MemoryFolder['summary'] {
  return ofJob && ofJob.covers > (distilled?.covers ?? -1) ? ofJob : distilled;
}

/** The digest of the two messages before `end`, because one alone is often just "Done." */
export function tailDigest(messages: Message[], end = messages.length): string {
  const tail = messages.slice(Math.max(0, end - 2), end);
  return sha256(JSON.stringify(tail.map(({ role, content }) => [role, content])));
}

/**
 * The messages that another program has added. CSAgent appends at the end and drops at the start,
 * so errand's last message is at its old index or an earlier one.
 */
function findForeignMessages(messages: Message[], { conversation }: Position): Message[] {
  const ours = messages
    .slice(0, conversation.length)
    .findLastIndex((_, at) => tailDigest(messages, at + 1) === conversation.tail_sha256);
  return messages.slice(ours + 1);
}

/** The whole history, newest turn first, from the turn that holds the message `from`. */
export async function* readTurns(folder: MemoryFolder, from = Infinity): AsyncGenerator<Turn> {
  const { path, position, foreign } = folder;
  if (foreign.length > 0) yield { job: null, first: position.messages, messages: foreign };
  for (let number = await turnHolding(folder, from); number > 0; number--) {
    const turn = await readTurn(path, number);
    if (turn) yield turn;
  }
}

async function turnHolding({ path, position }: MemoryFolder, message: number): Promise<number> {
  let low = message >= position.messages ? position.turns : 0;
  for (let high = position.turns; low < high;) {
    const middle = Math.ceil((low + high) / 2);
    if (((await readTurn(path, middle))?.first ?? 0) <= message) low = middle;
    else high = middle - 1;
  }
  return low;
}

async function readState(folder: string): Promise<MemoryFile<State>> {
  const file = await readMemoryFile(folder, 'state.json', Versioned);
  if (file.value && file.value.format > FORMAT) {
    throw new NewerFormatError("The session's memory (state.json)", file.value.format, FORMAT);
  }
  const value = State.safeParse(file.value).data;
  return { ...file, value, damaged: file.bytes !== undefined && !value };
}

/** The position that goes with a conversation file. */
function positionAt(state: State, conversationSha256: string | null): Position {
  const isUnfinished =
    conversationSha256 !== state.conversation.sha256 && conversationSha256 === state.replaces;
  return Position.parse(isUnfinished ? state.previous : state);
}
