import { z } from 'zod';
import type { Tool } from '#agent';
import { readFile, type Workspace, writeFile } from '#sandbox';
import { defineTool } from './define.js';
import { applyEdits } from './edits.js';
import { sniff } from './text.js';

const MAX_FILE_BYTES = 8 * 1024 * 1024;
const MAX_EDITS = 100;

const Input = z.object({
  path: z.string(),
  edits: z
    .array(z.object({ old_string: z.string(), new_string: z.string() }))
    .refine(
      ({ length }) => length >= 1 && length <= MAX_EDITS,
      `must hold 1 to ${MAX_EDITS} edits`,
    ),
});

export function editFileTool(workspace: Workspace): Tool {
  return defineTool({
    name: 'edit_file',
    description:
      'Replace text in a file. Each old_string must occur exactly once. All edits apply, in order, or none.',
    input: Input,
    readOnly: false,
    async run({ path, edits }, { signal }) {
      const before = await readFile(workspace, path, (file, { stats }) => {
        if (stats.size > MAX_FILE_BYTES)
          throw new Error('the file is over 8 MB. Use sh to change it.');
        return file.readFile({ signal });
      });
      const kind = sniff(before);
      if (kind !== 'utf-8')
        throw new Error(`the file is ${kind}, not UTF-8 text. Use sh to change it.`);
      const written = await writeFile(workspace, path, applyEdits(before, edits), signal);
      const output = `Applied ${edits.length} edit(s) to ${written.path}.`;
      return { status: 'ok', output, file: written.path };
    },
  });
}
