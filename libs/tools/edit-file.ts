import { z } from 'zod';
import type { Tool, ToolResult } from '#agent';
import type { JsonObject } from '#protocol';
import { readFile, type Workspace, writeFile } from '#workspace';
import { defineTool } from './define.js';
import { applyEdits } from './edits.js';
import { applyLineEdit, LineEdit } from './line-edits.js';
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

const LineInput = z.object({ path: z.string() }).and(LineEdit);

export function editFileTool(workspace: Workspace): Tool {
  const facts = {
    name: 'edit_file',
    description:
      'Replace text in a file. Each old_string must occur exactly once. All edits apply, in order, or none.',
    readOnly: false,
  };
  const byText = defineTool({
    ...facts,
    input: Input,
    run: ({ path, edits }, { signal }) =>
      rewrite(workspace, path, edits.length, (file) => applyEdits(file, edits), signal),
  });
  // Line operations come from the text protocol, so the schema need not pay for them.
  const byLine = defineTool({
    ...facts,
    input: LineInput,
    run: (edit, { signal }) =>
      rewrite(workspace, edit.path, 1, (file) => applyLineEdit(file, edit, MAX_FILE_BYTES), signal),
  });
  return { ...byText, run: (input, context) => (input.op ? byLine : byText).run(input, context) };
}

async function rewrite(
  workspace: Workspace,
  path: string,
  count: number,
  change: (file: Buffer) => Buffer,
  signal: AbortSignal,
): Promise<ToolResult> {
  const before = await readEditable(workspace, path, signal);
  const written = await writeFile(workspace, path, change(before), signal);
  return {
    status: 'ok',
    output: `Applied ${count} edit(s) to ${written.path}.`,
    file: written.path,
  };
}

/** The edit that a call's arguments ask for. */
export function changeOf(input: JsonObject): { path: string; change: (file: Buffer) => Buffer } {
  if (input.op) {
    const edit = LineInput.parse(input);
    return { path: edit.path, change: (file) => applyLineEdit(file, edit, MAX_FILE_BYTES) };
  }
  const { path, edits } = Input.parse(input);
  return { path, change: (file) => applyEdits(file, edits) };
}

export async function readEditable(
  workspace: Workspace,
  path: string,
  signal?: AbortSignal,
): Promise<Buffer> {
  const before = await readFile(workspace, path, (file, { stats }) => {
    if (stats.size > MAX_FILE_BYTES) throw new Error('the file is over 8 MB. Use sh to change it.');
    return file.readFile({ signal });
  });
  const kind = sniff(before);
  if (kind !== 'utf-8')
    throw new Error(`the file is ${kind}, not UTF-8 text. Use sh to change it.`);
  return before;
}
