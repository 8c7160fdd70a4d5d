import { z } from 'zod';
import type { Tool } from '#agent';
import { type Workspace, writeFile } from '#workspace';
import { defineTool } from './define.js';

export const WriteInput = z.object({ path: z.string(), content: z.string() });

export function writeFileTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'write_file',
    description: 'Create or replace a file. Makes its folders.',
    input: WriteInput,
    readOnly: false,
    async run({ path, content }, { signal }) {
      const written = await writeFile(workspace, path, Buffer.from(content), signal);
      const output = `Wrote ${written.stats.size} bytes to ${written.path}.`;
      return { status: 'ok', output, file: written.path };
    },
  });
}
