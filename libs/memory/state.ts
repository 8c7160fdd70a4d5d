import { z } from 'zod';
import { NewerFormatError, Summary } from '#protocol';
import { type MemoryFile, readMemoryFile } from './files.js';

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
export type Position = z.infer<typeof Position>;

export const START: Position = {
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

const Versioned = z.looseObject({ format: z.int() });

export async function readState(folder: string): Promise<MemoryFile<State>> {
  const file = await readMemoryFile(folder, 'state.json', Versioned);
  if (file.value && file.value.format > FORMAT) {
    throw new NewerFormatError("The session's memory (state.json)", file.value.format, FORMAT);
  }
  const value = State.safeParse(file.value).data;
  return { ...file, value, damaged: file.bytes !== undefined && !value };
}

/** The position that goes with a conversation file. */
export function positionAt(state: State, conversationSha256: string | null): Position {
  const isUnfinished =
    conversationSha256 !== state.conversation.sha256 && conversationSha256 === state.replaces;
  return Position.parse(isUnfinished ? state.previous : state);
}
