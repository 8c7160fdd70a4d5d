export { countParts, PART_SECONDS, splitRecording } from './audio/recording.js';
export { defineTool, guessSubject, parseArguments, type Shell, type Transcribe } from './define.js';
export { FIND_TOOL, findToolsTool } from './discovery/find-tools.js';
export { fitMessageImages } from './documents/images.js';
export { type Preview, previewCall } from './files/write.js';
export { isMcpTool, mcpApprovals, mcpToolPrefix } from './mcp/names.js';
export { checkMcp, type McpPool, openMcp } from './mcp/pool.js';
export { recallTool, type Sibling } from './memory/recall.js';
export { folderTools, listFolderTools } from './operator/folder-tools.js';
export { skillTools } from './operator/skills.js';
export {
  BUILT_IN_FACTS,
  BUILT_IN_NAMES,
  createBuiltIns,
  DELEGATE_TOOL,
  isBuiltIn,
  listBuiltIns,
} from './registry.js';
export { commandOutcome } from './shell/command.js';
export { JobShell } from './shell/job-shell.js';
