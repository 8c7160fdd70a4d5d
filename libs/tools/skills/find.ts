import { readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { statIfThere, warningOf } from '../folder/watched-file.js';
import { readSkillFile, type SkillFile } from './skill-file.js';

const MAX_SKILLS = 1000;
const FILE_NAMES = ['SKILL.md', 'skill.md', 'Skill.md', 'SKILL.MD'];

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
      warnings.push(warningOf(path, error));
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
    warnings.push(warningOf(dir, error));
  }
  return { skills: [...skills.values()], warnings };
}
