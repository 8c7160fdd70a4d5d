import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratchFolder } from './basics.js';
import type { Env } from './process.js';

/** A directory to work in, and a home folder apart from it. */
export interface Desk {
  folder: string;
  home: string;
  env: Env;
  write: (name: string, content: string) => void;
  read: (name: string) => string;
  /** The full paths of the files in errand's state folder. */
  stateFiles: () => string[];
}

export function openDesk(modelUrl: string): Desk {
  const [folder, home] = [scratchFolder(), scratchFolder()];
  return {
    folder,
    home,
    env: { PATH: process.env.PATH, HOME: home, ERRAND_MODEL_URL: modelUrl },
    write(name, content) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
    },
    read: (name) => readFileSync(join(folder, name), 'utf8').replace(/^\uFEFF/, ''),
    stateFiles: () =>
      readdirSync(join(home, '.local/state'), { recursive: true, withFileTypes: true })
        .filter((entry) => !entry.isDirectory())
        .map((entry) => join(entry.parentPath, entry.name)),
  };
}
