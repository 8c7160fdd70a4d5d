import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratchFolder, until } from './basics.js';
import { type Env, ERRAND, INTERACTIVE, NODE, Process } from './process.js';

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

export interface Terminal {
  exited: Promise<number | null>;
  screen: () => string;
  type: (keys: string) => void;
  /** Waits for a text after the last one that was waited for, and gives all up to it. */
  sees: (text: string) => Promise<string>;
}

/** The line that starts errand in a shell. */
export function toCommandLine(args: string[]): string {
  const words = [...NODE, ERRAND, ...args];
  return words.map((word) => `'${word.replaceAll("'", String.raw`'\''`)}'`).join(' ');
}

export function openTerminal(args: string[], cwd: string, env: Env): Terminal {
  return runInTerminal(toCommandLine(args), cwd, env);
}

/** Runs a command on a pseudo-terminal, which `script` provides. */
export function runInTerminal(command: string, cwd: string, env: Env): Terminal {
  const script = ['script', '-qefc', `exec ${command}`, '/dev/null'];
  const child = new Process(script, cwd, { TERM: 'xterm', ...env }, INTERACTIVE);
  let read = 0;
  return {
    exited: child.exited,
    screen: () => child.stdout,
    type: (keys) => void child.pipes.stdin.write(keys),
    async sees(text) {
      await until(() => child.stdout.includes(text, read));
      return child.stdout.slice(read, (read = child.stdout.indexOf(text, read) + text.length));
    },
  };
}
