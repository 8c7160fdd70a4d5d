import { z } from 'zod';
import { NewerFormatError, parseJson } from '#protocol';

export const FORMAT = 1;

const Versioned = z.object({ format: z.int() });

const State = z.object({
  format: z.literal(FORMAT),
  /** How many jobs have been committed, which numbers the files in history/. */
  turns: z.int(),
  last_job: z.string(),
  /** Of conversation.json once `last_job` is in it. */
  conversation_sha256: z.string(),
});
export type State = z.infer<typeof State>;

/** Undefined for a damaged file, which holds nothing that the next commit cannot do without. */
export function parseState(file: Buffer): State | undefined {
  const value = parseJson(new TextDecoder().decode(file));
  const format = Versioned.safeParse(value).data?.format ?? FORMAT;
  if (format > FORMAT)
    throw new NewerFormatError("The session's memory (state.json)", format, FORMAT);
  return State.safeParse(value).data;
}
