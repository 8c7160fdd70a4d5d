import { approvalUnder } from '#agent';
import type { Agent } from '#config';
import type { Approvals } from '#protocol';

/** The tools that CSAgent confirms. MCP tools ask in any job. */
export const CONFIRMED_TOOLS = [
  'write_file',
  'edit_file',
  'move_file',
  'delete_file',
  'unzip',
  'git_commit',
  'save_attachment',
];

/** The approvals of a chat job: those tools ask, unless the agent's file has its own word on one. */
export function confirmations({ approvals, yolo }: Pick<Agent, 'approvals' | 'yolo'>): Approvals {
  const policy = { agent: approvals, job: {}, defaults: { '*': 'ask' } } as const;
  const asking = yolo
    ? []
    : CONFIRMED_TOOLS.filter((tool) => approvalUnder(policy, tool) === 'ask');
  return Object.fromEntries(asking.map((tool) => [tool, 'ask']));
}
