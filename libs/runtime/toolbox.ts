import { type Log, matchesWildcard, RECALL_TOOL, type Tool } from '#agent';
import type { Agent } from '#config';
import type { Folder } from '#memory';
import type { Workspace } from '#sandbox';
import { coreTools, statusTools } from '#tools';
import { guardDisk } from './disk-guard.js';
import { recallTool } from './recall.js';
import type { RunOptions } from './run.js';
import type { Services } from './services.js';

export interface Toolbox {
  /** All that the job may call. */
  tools: Tool[];
  /** Those that the model is offered from the start. */
  offered: Tool[];
}

export function openToolbox(
  { sandbox, hasRoom }: Services,
  { input, log, siblings }: RunOptions,
  { agent, folder, workspace }: { agent: Agent; folder: Folder; workspace: Workspace },
): Toolbox {
  const usable = usableTools(agent, log);
  const isUsable = ({ name }: Tool): boolean =>
    usable.some((pattern) => matchesWildcard(pattern, name));
  const commandSeconds = input.limits.command_seconds;
  const core = coreTools(workspace, sandbox, commandSeconds).filter(isUsable);
  const status = statusTools({ tools: core, confined: sandbox.confined, commandSeconds });
  const recall = recallTool(folder, log, agent.recall === 'key' ? siblings : undefined);
  const recalls =
    agent.recall === 'key' || folder.position.archived || usable.includes(RECALL_TOOL);
  return {
    tools: [...core, recall, ...status.filter(isUsable)].map((tool) => guardDisk(tool, hasRoom)),
    offered: [
      ...core,
      ...(recalls ? [recall] : []),
      ...status.filter(({ name }) => usable.includes(name)),
    ],
  };
}

export function usableTools(agent: Agent, log: Log): string[] {
  return log.state.start?.usable ?? agent.tools ?? ['*'];
}
