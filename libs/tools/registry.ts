import { RECALL_TOOL, RESULT_TOOL, type Tool } from '#agent';
import { unzipTool, zipTool } from './archive/tools.js';
import { transcribeAudioTool } from './audio/transcribe.js';
import { parseOutputTool, readJsonTool } from './data/tools.js';
import { type BuiltIn, type ToolHost, type ToolSetup, withDeadline } from './define.js';
import { FIND_TOOL } from './discovery/find-tools.js';
import { copyFileTool, deleteFileTool, moveFileTool } from './files/arrange.js';
import { listDirTool, treeTool } from './files/browse.js';
import { readFileTool } from './files/read.js';
import { searchFilesTool } from './files/search.js';
import { editFileTool, writeFileTool } from './files/write.js';
import { gitTools } from './git/tools.js';
import { readMsgTool, saveAttachmentTool } from './mail/tools.js';
import { isMcpTool } from './mcp/names.js';
import { SKILL_TOOL } from './operator/skills.js';
import { shTool } from './shell/sh.js';
import { terminalTools } from './shell/terminal-tools.js';
import { listModelsTool, statusTools } from './status/tools.js';
import { fetchUrlTool, httpRequestTool } from './web/requests.js';
import { webSearchTool } from './web/web-search.js';

export const DELEGATE_TOOL = 'delegate';

/** These are offered in every request. */
const CORE = [
  readFileTool,
  writeFileTool,
  editFileTool,
  withDeadline(listDirTool),
  withDeadline(searchFilesTool),
  shTool,
];

/** These are offered once the model has looked for them. */
const ON_DEMAND = [
  ...[
    treeTool,
    copyFileTool,
    moveFileTool,
    deleteFileTool,
    zipTool,
    unzipTool,
    readJsonTool,
    parseOutputTool,
    listModelsTool,
    readMsgTool,
    saveAttachmentTool,
  ].map(withDeadline),
  ...gitTools,
  ...terminalTools,
  transcribeAudioTool,
  httpRequestTool,
  fetchUrlTool,
  webSearchTool,
  ...statusTools,
];

/** The runtime makes these from a job's own log, request or skills. None of them asks. */
const MADE_PER_JOB = [RECALL_TOOL, FIND_TOOL, SKILL_TOOL, DELEGATE_TOOL, RESULT_TOOL];

export const BUILT_IN_FACTS: readonly Omit<BuiltIn, 'create'>[] = [...CORE, ...ON_DEMAND];

export const BUILT_IN_NAMES: ReadonlySet<string> = new Set([
  ...MADE_PER_JOB,
  ...BUILT_IN_FACTS.map(({ name }) => name),
]);

/** Whether the name is errand's or an MCP server's, whether or not a job has that tool. */
export function isBuiltIn(name: string): boolean {
  return isMcpTool(name) || BUILT_IN_NAMES.has(name);
}

/** What `createBuiltIns` would give a job, for a reader that has no job. */
export function listBuiltIns(setup: ToolSetup): Pick<Tool, 'name' | 'description' | 'kind'>[] {
  return BUILT_IN_FACTS.filter((tool) => tool.isAvailable(setup)).map(
    ({ name, kind, describe }) => ({ name, kind, description: describe(setup) }),
  );
}

/** The built-in tools that can work for a job. */
export function createBuiltIns(
  job: Omit<ToolHost, 'coreTools'>,
): Record<'core' | 'onDemand', Tool[]> {
  const create = (tools: BuiltIn[], host: ToolHost): Tool[] =>
    tools.filter((tool) => tool.isAvailable(host)).map((tool) => tool.create(host));
  const core = create(CORE, { ...job, coreTools: [] });
  return { core, onDemand: create(ON_DEMAND, { ...job, coreTools: core }) };
}
