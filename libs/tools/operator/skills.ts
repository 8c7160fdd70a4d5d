import { readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { statIfThere } from '#base/disk';
import { parseOrThrow } from '#protocol';
import { cachedReader, formatWarning, lineAt, LineError, lowerCaseKeys } from './files.js';

const MAX_SKILLS = 1000;
const FILE_NAMES = ['SKILL.md', 'skill.md', 'Skill.md', 'SKILL.MD'];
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

interface SkillFile extends z.infer<typeof Header> {
  instructions: string;
}

export interface Skill extends SkillFile {
  name: string;
  /** With every link resolved. */
  folder: string;
}

export function findSkills(dir: string): { skills: Skill[]; warnings: string[] } {
  const skills = new Map<string, Skill>();
  const warnings: string[] = [];

  function add(folder: string, folderName: string): void {
    let path = folder;
    try {
      const paths = FILE_NAMES.map((name) => join(folder, name));
      path = paths.find((candidate) => statIfThere(candidate)) ?? join(folder, 'SKILL.md');
      const file = readSkillFile(path);
      if (!file) throw new Error('is missing');
      const { name = folderName } = file;
      if (skills.has(name.toLowerCase())) throw new Error(`another skill is named ${name}`);
      if (skills.size === MAX_SKILLS) throw new Error(`there are over ${MAX_SKILLS} skills`);
      skills.set(name.toLowerCase(), { ...file, name, folder });
    } catch (error) {
      warnings.push(formatWarning(path, error));
    }
  }

  try {
    const root = statIfThere(dir) && realpathSync(dir);
    const entries = root ? readdirSync(root, { withFileTypes: true }) : [];
    // Sorted, so that every worker sends the model the same text.
    for (const entry of entries.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      if (!root || entry.name.startsWith('.')) continue;
      const path = join(root, entry.name);
      if (entry.isDirectory()) add(path, entry.name);
      else if (entry.isSymbolicLink() && statIfThere(path)?.isDirectory()) {
        add(realpathSync(path), entry.name);
      }
    }
  } catch (error) {
    warnings.push(formatWarning(dir, error));
  }
  return { skills: [...skills.values()], warnings };
}

/** Reads a `SKILL.md`: a YAML header between two lines of `---`, then Markdown. */
const readSkillFile = cachedReader((text): SkillFile => {
  const start = /^\s*---[ \t]*\n/.exec(text)?.[0].length;
  if (start === undefined)
    throw new Error('must start with a line of ---, then name and description');
  const fence = FENCE.exec(text.slice(start, start + MAX_HEADER_CHARS));
  if (!fence) throw new Error(`needs a second line of --- within ${MAX_HEADER_CHARS} characters`);
  const header = text
    .slice(start, start + fence.index)
    .replaceAll('\u00a0', ' ')
    .replace(LOOSE_DESCRIPTION, (_, key: string, value: string) => key + JSON.stringify(value));
  const lineInFile = (offset: number): number => lineAt(text, start) + lineAt(header, offset) - 1;

  // In this schema every value is text, so a skill can be named 2048.
  const document = parseDocument(header, { prettyErrors: false, schema: 'failsafe' });
  const [syntax] = document.errors;
  if (syntax) throw new LineError(lineInFile(syntax.pos[0]), syntax.message);
  const fields = parseOrThrow(
    Header,
    lowerCaseKeys(document.toJS() ?? {}),
    ({ field, message }) => {
      const offset = header.search(new RegExp(`^${field}`, 'im'));
      return new LineError(lineInFile(Math.max(offset, 0)), message);
    },
  );
  return { ...fields, instructions: text.slice(start + fence.index + fence[0].length).trim() };
});
