import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, extname, isAbsolute, join } from 'node:path';
import { IS_WINDOWS } from './platform.js';

const WINDOWS_ENDINGS = ['.exe', '.com', '.cmd', '.bat'];

/** The machine lacks a program that a job needs. The message names the package. */
export class MissingProgramError extends Error {}

/** The full path of a program on PATH. */
export function findProgram(name: string, path = process.env.PATH ?? ''): string | undefined {
  // On Windows a file with no ending, such as the shell script `npx`, is no program.
  const needsEnding = IS_WINDOWS && !WINDOWS_ENDINGS.includes(extname(name).toLowerCase());
  const names = needsEnding ? WINDOWS_ENDINGS.map((ending) => name + ending) : [name];
  return path
    .split(delimiter)
    .filter((folder) => isAbsolute(folder))
    .flatMap((folder) => names.map((file) => join(folder, file)))
    .find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
