import type { Tool } from '#agent';
import type { Sandbox, Workspace } from '#sandbox';
import { editFileTool } from './edit-file.js';
import { listDirTool } from './list-dir.js';
import { readFileTool } from './read-file.js';
import { searchFilesTool } from './search-files.js';
import { shTool } from './sh.js';
import { writeFileTool } from './write-file.js';

export { defineTool } from './define.js';
export { type JobFacts, statusTools } from './status.js';

export function coreTools(workspace: Workspace, sandbox: Sandbox, commandSeconds: number): Tool[] {
  return [
    readFileTool(workspace),
    writeFileTool(workspace),
    editFileTool(workspace),
    listDirTool(workspace),
    searchFilesTool(workspace),
    shTool(workspace, sandbox, commandSeconds),
  ];
}
