import type { Tool } from '#agent';
import { type Transcribe, transcribeAudioTool } from './audio/transcribe-audio.js';
import { parseOutputTool, readJsonTool } from './data/tools.js';
import { withDeadline } from './deadline.js';
import { copyFileTool, deleteFileTool, moveFileTool } from './files/arrange.js';
import { treeTool } from './files/tree.js';
import { unzipTool } from './files/unzip.js';
import { zipTool } from './files/zip.js';
import { gitTools } from './git/tools.js';
import { type ListModels, listModelsTool } from './list-models.js';
import { readMsgTool } from './mail/read-msg.js';
import { saveAttachmentTool } from './mail/save-attachment.js';
import type { Shell } from './program.js';

export interface MoreToolsOptions extends Shell {
  listModels: ListModels;
  /** Without it there is no `transcribe_audio`. */
  transcribe?: Transcribe;
}

/** The built-in tools that load on demand, but for those that reach the web. */
export function moreTools(options: MoreToolsOptions): Tool[] {
  const { workspace, commandSeconds, listModels, transcribe } = options;
  const withoutCommands = [
    treeTool(workspace),
    copyFileTool(workspace),
    moveFileTool(workspace),
    deleteFileTool(workspace),
    zipTool(workspace),
    unzipTool(workspace),
    readJsonTool(workspace),
    parseOutputTool(),
    listModelsTool(listModels),
    readMsgTool(workspace),
    saveAttachmentTool(workspace),
  ];
  return [
    ...withoutCommands.map((tool) => withDeadline(tool, commandSeconds)),
    ...gitTools(options),
    ...(transcribe ? [transcribeAudioTool(options, transcribe)] : []),
  ];
}
