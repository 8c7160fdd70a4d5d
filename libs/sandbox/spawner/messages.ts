import type { Owner } from '../owner.js';

export interface Launch {
  program: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** Texts to be read from file descriptor 4 and up. */
  inputs: string[];
  /** The program is bwrap, which names the sandbox's first process on file descriptor 3. */
  confined: boolean;
  owner?: Owner;
}

export type StopCause = 'timeout' | 'aborted' | 'lost';

export interface CommandResult {
  exitCode: number;
  /** Standard output and error together. Of a long one, the head and the tail. */
  output: string;
  /** Why the command was killed, if it was. */
  stopped?: StopCause;
}

export type ToSpawner =
  | { type: 'start'; id: number; launch: Launch; seconds: number }
  | { type: 'stop'; id: number }
  | { type: 'beat' };

export type FromSpawner =
  | { type: 'output'; id: number; text: string }
  | { type: 'ended'; id: number; result: CommandResult }
  | { type: 'failed'; id: number; message: string };
