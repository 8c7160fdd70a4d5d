import type { Tool } from '#agent';

import { editFileTool } from './edit-file.js';
import { listDirTool } from './list-dir.js';
import type { Shell } from './program.js';
import { readFileTool } from './read-file.js';
import { searchFilesTool } from './search-files.js';
import { shTool } from './sh.js';
import { writeFileTool } from './write-file.js';

export type { Transcribe } from './audio/transcribe-audio.js';
export { commandOutcome } from './command.js';
export { defineTool, parseArguments } from './define.js';
export { folderTools } from './folder/index.js';
export * from './mcp/index.js';
export { moreTools } from './more.js';
export { type Preview, previewCall } from './preview.js';
export type { Shell } from './program.js';
export { skillTools } from './skills/index.js';
export { webTools } from './web/index.js';
export { type JobFacts, statusTools } from './status.js';

export function coreTools(shell: Shell): Tool[] {
  const { workspace } = shell;
  return [
    readFileTool(shell),
    writeFileTool(workspace),
    editFileTool(workspace),
    listDirTool(workspace),
    searchFilesTool(workspace),
    shTool(shell),
  ];
}
