import { parseDocument } from 'yaml';
import { z } from 'zod';
import { parseOrThrow } from '#protocol';
import { lineAt, LineError, lowerCaseKeys, watchedFiles } from '../folder/watched-file.js';

const MAX_HEADER_CHARS = 16_000;
const FENCE = /^(?:---|\.\.\.)[ \t]*$/m;
/** A plain value with ": " or " #" in it. YAML refuses the first, and drops text at the second. */
const LOOSE_DESCRIPTION = /^(description:[ \t]+)([^\s"'|>].*)$(?!\n[ \t]+\S)/im;

const Header = z.object({
  name: z.string().trim().min(1).max(64).optional(),
  description: z
    .string()
    .transform((text) => text.replace(/\s+/g, ' ').trim())
    .pipe(z.string().min(1, 'is required')),
});

export interface SkillFile extends z.infer<typeof Header> {
  instructions: string;
}

/** Reads a `SKILL.md`: a YAML header between two lines of `---`, then Markdown. */
export const readSkillFile = watchedFiles((text): SkillFile => {
  const start = /^\s*---[ \t]*\n/.exec(text)?.[0].length;
  if (start === undefined)
    throw new Error('must start with a line of ---, then name and description');
  const fence = FENCE.exec(text.slice(start, start + MAX_HEADER_CHARS));
  if (!fence) throw new Error(`needs a second line of --- within ${MAX_HEADER_CHARS} characters`);
  const header = text
    .slice(start, start + fence.index)
    .replaceAll('\u00a0', ' ')
    .replace(LOOSE_DESCRIPTION, (_, key: string, value: string) => key + JSON.stringify(value));
  const lineOf = (offset: number): number => lineAt(text, start) + lineAt(header, offset) - 1;

  // In this schema every value is text, so a skill can be named 2048.
  const document = parseDocument(header, { prettyErrors: false, schema: 'failsafe' });
  const [syntax] = document.errors;
  if (syntax) throw new LineError(lineOf(syntax.pos[0]), syntax.message);
  const fields = parseOrThrow(
    Header,
    lowerCaseKeys(document.toJS() ?? {}),
    ({ field, message }) => {
      const offset = header.search(new RegExp(`^${field}`, 'im'));
      return new LineError(lineOf(Math.max(offset, 0)), message);
    },
  );
  return { ...fields, instructions: text.slice(start + fence.index + fence[0].length).trim() };
});
