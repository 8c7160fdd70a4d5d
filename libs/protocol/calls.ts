import { z } from 'zod';
import { JsonObject } from './names.js';

export const ToolCall = z.object({ id: z.string(), name: z.string(), arguments: JsonObject });
export type ToolCall = z.infer<typeof ToolCall>;

export const ToolKind = z.enum([
  'read',
  'edit',
  'delete',
  'move',
  'search',
  'execute',
  'fetch',
  'other',
]);
export type ToolKind = z.infer<typeof ToolKind>;

/** A call with what its tool says about it, so that no reader needs a list of tool names. */
export const LabelledCall = ToolCall.extend({
  kind: ToolKind.optional().describe('What the tool does. Default: other'),
  subject: z.string().optional().describe('Its command, path or query, on one short line'),
});
export type LabelledCall = z.infer<typeof LabelledCall>;

export const ToolStatus = z.enum(['ok', 'error', 'denied', 'interrupted']);
export type ToolStatus = z.infer<typeof ToolStatus>;

export type ToolFault =
  | 'unknown_tool'
  | 'bad_arguments'
  | 'not_allowed'
  | 'rejected'
  | 'expired'
  | 'not_found'
  | 'outside_workspace'
  | 'no_space'
  | 'timeout'
  | 'exit_code'
  | 'not_run'
  | 'interrupted'
  | 'failed';

const FolderEntry = z.object({
  path: z.string(),
  type: z.enum(['file', 'folder', 'link', 'special']),
  size: z.int().optional(),
});

/** How a call ended, for programs. `output` is for the model, and its words may change. */
export const ToolDetails = z
  .object({
    fault: z.string().optional().describe('The kind of fault, such as not_found or timeout'),
    exit_code: z.int().optional().describe('Of a command that ran to its end'),
    seconds: z.number().optional().describe('The time limit that the call met'),
    path: z.string().optional().describe('The file or folder that the call used, or failed on'),
    bytes: z.int().optional().describe("The size of the file used, or of a command's kept output"),
    count: z.int().optional().describe('Edits made, matches found, or files handled'),
    entries: z.array(FolderEntry).optional().describe('What a listing shows'),
    truncated: z.boolean().optional().describe('There was more than the call shows'),
    dry_run: z.boolean().optional().describe('The tool did not run'),
  })
  .meta({ id: 'ToolDetails' });
export type ToolDetails = z.infer<typeof ToolDetails>;
