import type { Network } from './network/allow-list.js';

/** What to run, and what it may see. */
export interface Invocation {
  /** A line for /bin/sh (cmd.exe on Windows), or a program and its arguments, which no shell interprets. */
  command: string | string[];
  /** All that runs on one workspace counts as one job, and meets that job's limits together. */
  workspace: string;
  /** The API key whose job this is. Keys get even shares of the CPU. */
  key?: string;
  /** Only the command gets these. They appear on no command line, and bwrap never sees them. */
  env?: Record<string, string>;
  /**
   * A folder of the host, beside the workspace, that the command gets as `$HOME`. It is made if it
   * is missing. Without one, `$HOME` is `/tmp`, or this process's own where there is no sandbox.
   */
  home?: string;
  /** Folders of the host, shown read-only at `pathInside`. */
  mounts?: string[];
  network?: Network;
}

/** Runs the arguments as they are. A program that is missing gives exit code 127 and a message. */
export const EXEC_ARGUMENTS = 'exec "$@"';

export function toArgv(command: string | string[]): string[] {
  return typeof command === 'string' ? ['/bin/sh', '-c', '--', command] : command;
}

export function checkInvocation({ command, env = {} }: Invocation): void {
  if (toArgv(command).length === 0) throw new Error('The command names no program.');
  if (toArgv(command).some((word) => word.includes('\0'))) {
    throw new Error('A command must not contain NUL.');
  }
  for (const [name, value] of Object.entries(env)) {
    if (!/^[A-Za-z_]\w*$/.test(name)) {
      throw new Error(`${JSON.stringify(name)} is not a valid name for a variable.`);
    }
    if (value.includes('\0')) throw new Error(`The variable ${name} must not contain NUL.`);
  }
}

export function quoteForShell(word: string): string {
  return `'${word.replaceAll("'", String.raw`'\''`)}'`;
}

/** Writes a shell script that sets the variables. */
export function toExportScript(env: Record<string, string>): string {
  return Object.entries(env)
    .map(([name, value]) => `export ${name}=${quoteForShell(value)}\n`)
    .join('');
}
