import type { Owner } from '../host.js';

export const INFO_FD = 3;
export const GATE_FD = 4;
export const FIRST_INPUT_FD = 5;

export interface GroupSettings {
  /** For all of a job's processes together. */
  jobMemoryMb?: number;
  /** Jobs get the CPU after the service, and the largest is stopped when memory runs out. */
  givesWay?: boolean;
  /** The cgroup for jobs, if one is delegated. */
  cgroup?: string;
}

export interface SpawnerSettings extends GroupSettings {
  lapseMs: number;
}

/** A session runs one job at a time, so all that runs on one workspace is one job's. */
export interface GroupName {
  workspace: string;
  key?: string;
}

export interface Launch {
  group: GroupName;
  program: string;
  args: string[];
  /** On Windows, the arguments are joined as they are, since cmd.exe reads quotes in its own way. */
  isVerbatim?: boolean;
  cwd: string;
  env: Record<string, string>;
  /** Texts to be read from file descriptor `FIRST_INPUT_FD` and up. */
  inputs: string[];
  /** The program is bwrap, which names the sandbox's first process on `INFO_FD` and waits at `GATE_FD`. */
  confined: boolean;
  owner?: Owner;
  /** The program itself changes to the owner. */
  startsAsRoot?: boolean;
}

/**
 * A command is `lost` through no fault of its own: the spawner died or froze, the worker froze, or
 * the service is being stopped. After `memory` and `descriptors`, its output names the limit.
 */
export type StopCause = 'timeout' | 'aborted' | 'lost' | 'memory' | 'descriptors';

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

/** The two ends of an output. Unless bytes were dropped between them, `head` has all of it. */
export interface KeptOutput {
  head: string;
  dropped: number;
  tail: string;
}

export type ToSpawner =
  | { type: 'start'; id: number; launch: Launch; seconds: number; input?: string }
  | { type: 'open'; id: number; launch: Launch }
  /** Without bytes, it closes standard input. */
  | { type: 'write'; id: number; base64?: string }
  | { type: 'more'; id: number; stream: number }
  /** From the first of these on, standard output is collected or dropped. No marker ends a collection. */
  | { type: 'collect'; id: number; marker?: string }
  | { type: 'stop'; id: number }
  | { type: 'beat' };

export type Report =
  | { type: 'started'; pid: number }
  | { type: 'output'; text: string }
  | { type: 'data'; stream: number; base64: string }
  | { type: 'collected'; output: KeptOutput }
  | { type: 'written' }
  | { type: 'ended'; result: CommandResult }
  | { type: 'failed'; message: string };

export type FromSpawner = (Report & { id: number }) | { type: 'beat' };
