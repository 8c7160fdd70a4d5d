import type { Owner } from '../host.js';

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
  /** The program itself changes to the owner. */
  startsAsRoot?: boolean;
}

export type StopCause = 'timeout' | 'aborted' | 'lost';

export interface Exit {
  exitCode: number;
  /** Why the command was killed, if it was. */
  stopped?: StopCause;
}

export interface CommandResult extends Exit {
  /** Standard output and error together. Of a long one, the head and the tail. */
  output: string;
  /** The middle of the output was dropped. */
  truncated?: boolean;
}

export type ToSpawner =
  | { type: 'start'; id: number; launch: Launch; seconds: number; input?: string }
  | { type: 'open'; id: number; launch: Launch }
  /** Without bytes, it closes standard input. */
  | { type: 'write'; id: number; base64?: string }
  | { type: 'more'; id: number; stream: number }
  | { type: 'stop'; id: number }
  | { type: 'beat' };

export type Report =
  | { type: 'output'; text: string }
  | { type: 'data'; stream: number; base64: string }
  | { type: 'written' }
  | { type: 'ended'; result: CommandResult }
  | { type: 'failed'; message: string };

export type FromSpawner = Report & { id: number };
