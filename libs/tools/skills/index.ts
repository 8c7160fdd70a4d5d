import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Sandbox } from '#sandbox';
import type { FoundTools } from '../folder/index.js';
import { findSkills } from './find.js';
import { skillTool } from './tool.js';

export interface FoundSkills extends FoundTools {
  /** To be given to the job's commands, so that they can run a skill's scripts. */
  mounts: string[];
}

/** The tool `skill`, if `dir` holds any skill now. It never throws, and a missing folder is empty. */
export function skillTools(dir: string, sandbox: Pick<Sandbox, 'pathInside'>): FoundSkills {
  const { skills, warnings } = findSkills(dir);
  if (skills.length === 0) return { tools: [], mounts: [], warnings };
  const root = realpathSync(dir);
  // One mount serves all but the skills that are links to elsewhere.
  const mounts = new Set(skills.map(({ folder }) => (dirname(folder) === root ? root : folder)));
  return { tools: [skillTool(skills, sandbox.pathInside)], mounts: [...mounts], warnings };
}
