import { readdirSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import type { Tool } from '#agent';
import { shorten } from '#base';
import { statIfThere } from '#base/disk';
import { parseOrThrow } from '#protocol';
import type { Sandbox } from '#sandbox';
import { defineTool, MAX_RESULT_CHARS } from '../define.js';
import { isBinary, loadFile } from '../files/content.js';
import {
  cachedReader,
  decodePlainText,
  formatWarning,
  type FoundTools,
  lineAt,
  LineError,
  lowerCaseKeys,
} from './files.js';

const MAX_SKILLS = 1000;
const FILE_NAMES = ['SKILL.md', 'skill.md', 'Skill.md', 'SKILL.MD'];
const MAX_HEADER_CHARS = 16_000;
const FENCE = /^(?:---|\.\.\.)[ \t]*$/m;
/** A plain value with ": " or " #" in it. YAML refuses the first, and drops text at the second. */
const LOOSE_DESCRIPTION = /^(description:[ \t]+)([^\s"'|>].*)$(?!\n[ \t]+\S)/im;
export const SKILL_TOOL = 'skill';
/** Every request pays for the list in the tool's description. */
const MAX_CATALOGUE_BYTES = 600;
const MAX_DESCRIPTION_CHARS = 1024;
const MAX_LISTED = 25;
const ASSET_LIMIT = { maxMb: 1, advice: 'Use sh on it.' };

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

interface Skill extends SkillFile {
  name: string;
  /** With every link resolved. */
  folder: string;
}

function findSkills(dir: string): { skills: Skill[]; warnings: string[] } {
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
    if (!statIfThere(dir)) return { skills: [], warnings };
    const root = realpathSync(dir);
    const entries = readdirSync(root, { withFileTypes: true });
    // Sorted, so that every worker sends the model the same text.
    for (const entry of entries.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
      if (entry.name.startsWith('.')) continue;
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
  const given = lowerCaseKeys(document.toJS() ?? {});
  const fields = parseOrThrow(Header, given, ({ field, message }) => {
    const offset = header.search(new RegExp(`^${field}`, 'im'));
    return new LineError(lineInFile(Math.max(offset, 0)), message);
  });
  return { ...fields, instructions: text.slice(start + fence.index + fence[0].length).trim() };
});

const Input = z.object({
  name: z.string().optional(),
  file: z.string().optional().describe('Another file of that skill'),
  query: z.string().max(1000).optional().describe('Without a name: list matching skills'),
});

interface FoundSkills extends FoundTools {
  /** To be given to the job's commands, so that they can run a skill's scripts. */
  mounts: string[];
}

/** The tool `skill`, if `dir` holds any skill now. It never throws, and a missing folder is empty. */
export function skillTools(dir: string, sandbox: Pick<Sandbox, 'pathInside'>): FoundSkills {
  const { skills, warnings } = findSkills(dir);
  if (skills.length === 0) return { tools: [], mounts: [], warnings };
  const root = realpathSync(dir);
  // One mount serves all the skills, except those that are links to another folder.
  const mounts = new Set(skills.map(({ folder }) => (dirname(folder) === root ? root : folder)));
  return { tools: [skillTool(skills, sandbox.pathInside)], mounts: [...mounts], warnings };
}

function skillTool(skills: Skill[], pathInside: Sandbox['pathInside']): Tool {
  return defineTool({
    name: SKILL_TOOL,
    description: `Load instructions for a kind of task, before you start on it. ${formatCatalogue(skills)}`,
    input: Input,
    readOnly: true,
    async run({ name, file, query = '' }) {
      if (!name) return { output: listSkills(skills, query) };
      const skill = skills.find((known) => known.name.toLowerCase() === name.toLowerCase());
      if (!skill)
        throw new Error(`no skill is named ${JSON.stringify(name)}.\n${listSkills(skills, name)}`);
      const folder = pathInside(skill.folder);
      const text = file
        ? await readSkillAsset(skill, file.replace(`${folder}/`, ''))
        : skill.instructions;
      const cut = text.length > MAX_RESULT_CHARS ? 'This text is cut; sh can read the rest. ' : '';
      const note = `[${cut}The skill's files are in ${folder}, read-only.]`;
      return { output: `${shorten(text, MAX_RESULT_CHARS)}\n\n${note}`, truncated: cut !== '' };
    },
  });
}

/** Lists the skills with descriptions if those fit, else by name, else gives only their number. */
function formatCatalogue(skills: Skill[]): string {
  const forms = [
    `Skills:\n${skills.map(describeSkill).join('\n')}`,
    `Skills: ${skills.map(({ name }) => name).join(', ')}`,
  ];
  const fitting = forms.find((form) => Buffer.byteLength(form) <= MAX_CATALOGUE_BYTES);
  return fitting ?? `Find one of the ${skills.length} skills with query.`;
}

function describeSkill({ name, description }: Skill): string {
  return `${name}: ${shorten(description, MAX_DESCRIPTION_CHARS)}`;
}

/** The skills that have most of the query's words come first. */
function listSkills(skills: Skill[], query: string): string {
  const words = query.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];
  const countHits = (line: string): number =>
    words.filter((word) => line.toLowerCase().includes(word)).length;
  const lines = skills
    .map(describeSkill)
    .map((line) => ({ line, hits: countHits(line) }))
    .toSorted((a, b) => b.hits - a.hits)
    .slice(0, MAX_LISTED)
    .map(({ line }) => line);
  const more = skills.length - lines.length;
  if (more > 0) lines.push(`[${more} more. Another query finds others.]`);
  return lines.join('\n');
}

/** The path is confined to the skill's folder, as a file tool's is to the workspace. */
async function readSkillAsset({ folder }: Skill, path: string): Promise<string> {
  const workspace = { root: folder, staging: folder, owner: undefined };
  const { bytes } = await loadFile({ workspace }, path, ASSET_LIMIT);
  if (isBinary(bytes)) throw new Error(`the file is binary. ${ASSET_LIMIT.advice}`);
  return decodePlainText(bytes);
}
