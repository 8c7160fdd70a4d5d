import type { ToolContext, ToolSpec } from '#agent';
import type { Network, Sandbox } from '#sandbox';
import type { Workspace } from '#workspace';

/** What a tool needs to run a program on the workspace. */
export interface Shell {
  workspace: Workspace;
  run: Sandbox['run'];
  commandSeconds: number;
}

export type Transcribe = (
  audio: { bytes: Uint8Array; filename: string; language?: string },
  signal: AbortSignal,
) => Promise<string>;

/** What a job gives to the built-in tools. */
export interface ToolHost extends Shell {
  /** Whether commands run in a sandbox. */
  confined: boolean;
  network: Network;
  /** Where the memory folder is inside the workspace, its path from the workspace root. */
  memoryFolder?: string;
  /** The operator's SearXNG server, which needs no place on the network's list. */
  searchUrl?: string;
  /** The model is shown every field of each. */
  listModels: (signal: AbortSignal) => Promise<{ name: string }[]>;
  transcribe?: Transcribe;
  /** The tools that the model has without a search. */
  coreTools: Pick<ToolSpec, 'name' | 'description'>[];
}

/** What one call of a built-in tool is given. */
export type CallContext = ToolHost & ToolContext;
