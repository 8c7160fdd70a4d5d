import { z } from 'zod';
import type { Tool } from '#agent';
import { deleteFile, movePath, readFile, type Workspace } from '#workspace';
import { defineTool } from '../define.js';
import { bytesOf, MAX_BYTES, writeCopy } from './bytes.js';

const Transfer = z.object({
  source: z.string(),
  destination: z
    .string()
    .refine((path) => !path.endsWith('/'), 'must be the whole new path, with the name'),
});
const Target = z.object({ path: z.string() });

export function copyFileTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'copy_file',
    description: 'Copy (duplicate, back up) a file. Replaces the destination; makes its folders.',
    input: Transfer,
    readOnly: false,
    run: ({ source, destination }, { signal }) =>
      readFile(workspace, source, async (file, { path, stats: { size, mode } }) => {
        if (size > MAX_BYTES) throw new Error('the file is over 1 GB. Use sh to copy it.');
        const content = bytesOf(file, 0, size, signal);
        const copy = await writeCopy(workspace, destination, { content, mode }, signal);
        return { status: 'ok', output: `Copied ${path} to ${copy}.`, file: copy };
      }),
  });
}

export function moveFileTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'move_file',
    description: 'Move or rename a file or folder. Replaces a file there; makes its folders.',
    input: Transfer,
    readOnly: false,
    async run({ source, destination }) {
      const path = await movePath(workspace, source, destination);
      return { status: 'ok', output: `Moved it to ${path}.`, file: path };
    },
  });
}

export function deleteFileTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'delete_file',
    description: 'Delete (remove) one file. For a folder, use sh.',
    input: Target,
    readOnly: false,
    async run({ path }) {
      await deleteFile(workspace, path);
      return { status: 'ok', output: 'Deleted it.' };
    },
  });
}
