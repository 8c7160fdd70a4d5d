import { z } from 'zod';
import { countOf, errorMessage } from '#base';
import type { JsonObject, ToolCall } from '#protocol';
import { PathError, readFile, type Workspace, writeFile } from '#workspace';
import { defineBuiltIn, parseArguments } from '../define.js';
import { paced } from '../pace.js';
import { type FileContext, isBinary, loadFile } from './content.js';
import { applyEdit, applyLineEdit, Edit, LineEdit } from './edits.js';
import { decodeFile, encodeFile, matchEndings, toUtf8 } from './encoding.js';

const MAX_FILE_MB = 8;
const MAX_ADDED_BYTES = MAX_FILE_MB * 2 ** 20;
const MAX_EDITS = 100;
/** Enough of a file to tell how it is saved. */
const FORM_BYTES = 2 ** 20;
const ENDING_NAMES: Partial<Record<string, string>> = { '\r\n': 'CRLF', '\n': 'LF', '\r': 'CR' };

const WriteInput = z.object({ path: z.string(), content: z.string() });

const EditInput = z.object({
  path: z.string(),
  edits: z
    .array(Edit)
    .refine(
      ({ length }) => length >= 1 && length <= MAX_EDITS,
      `must hold 1 to ${MAX_EDITS} edits`,
    ),
});

/** Line operations come from the text protocol, so the model is not shown this schema. */
const LineInput = z.object({ path: z.string() }).and(LineEdit);

export const writeFileTool = defineBuiltIn({
  name: 'write_file',
  description: 'Create or replace a file. Makes its folders.',
  input: WriteInput,
  kind: 'edit',
  asks: true,
  async run({ path, content }, context) {
    const { after, note } = await planWrite(context, path, content);
    const { path: file, stats } = await writeFile(context.workspace, path, after, context.signal);
    const output = `Wrote ${stats.size} bytes to ${file}.${note}`;
    return { output, file, details: { bytes: stats.size } };
  },
});

export const editFileTool = defineBuiltIn({
  name: 'edit_file',
  description:
    'Replace text in a file. Each old_string must occur exactly once. All edits apply, in order, or none.',
  input: z.custom<JsonObject>(),
  shownInput: EditInput,
  kind: 'edit',
  asks: true,
  async run(input, context) {
    const { path, count, after, note } = await planEdit(context, input);
    const { path: file, stats } = await writeFile(context.workspace, path, after, context.signal);
    const output = `Applied ${countOf(count, 'edit')} to ${file}.${note}`;
    return { output, file, details: { count, bytes: stats.size } };
  },
});

export interface Preview {
  path: string;
  /** Undefined for a new file. */
  before: string | undefined;
  after: string;
}

/** What a call would make of a file, if it writes one. Throws if that cannot be told. */
export async function previewCall(
  workspace: Workspace,
  { name, arguments: input }: Omit<ToolCall, 'id'>,
): Promise<Preview | undefined> {
  if (name === editFileTool.name) {
    const { path, before, after } = await planEdit({ workspace }, input);
    return { path, before: decodeFile(before).text, after: decodeFile(after).text };
  }
  const write = name === writeFileTool.name ? WriteInput.safeParse(input).data : undefined;
  if (!write) return undefined;
  const before = await readEditable({ workspace }, write.path).catch((error: unknown) => {
    if (error instanceof PathError && error.fault === 'missing') return undefined;
    throw error;
  });
  const { after } = await planWrite({ workspace }, write.path, write.content);
  return {
    path: write.path,
    before: before && decodeFile(before).text,
    after: decodeFile(after).text,
  };
}

/** A text that replaces a text file is saved as that file was. `note` tells the model so. */
async function planWrite(
  context: FileContext,
  path: string,
  content: string,
): Promise<{ after: Buffer; note: string }> {
  const head = await readFile(context.workspace, path, async (file, { stats }) => {
    const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(stats.size, FORM_BYTES)));
    return buffer.subarray(0, bytesRead);
  }).catch((error: unknown) => {
    // If the path is at fault, the write says so.
    if (!(error instanceof PathError)) throw error;
  });
  if (!head || isBinary(head)) return { after: Buffer.from(content), note: '' };
  return paced(context, () => {
    const { form } = decodeFile(head);
    const text = matchEndings(content, form);
    const kept = [
      form.encoding !== 'utf-8' && `encoding (${form.encoding})`,
      form.hasBom && 'byte order mark',
      text !== content && `line ends (${ENDING_NAMES[form.ending ?? '']})`,
    ].filter(Boolean);
    const note = kept.length > 0 ? ` It keeps its ${kept.join(', ')}; sh can change that.` : '';
    return { after: encodeFile(text, form), note };
  });
}

async function planEdit(
  context: FileContext,
  input: JsonObject,
): Promise<{ path: string; count: number; before: Buffer; after: Buffer; note: string }> {
  const edit = input.op ? parseArguments(LineInput, input) : parseArguments(EditInput, input);
  const { path } = edit;
  const before = await readEditable(context, path);
  const { utf8, caveat, adapt, restore } = await paced(context, () => toUtf8(before));
  const note = caveat ? ` ${caveat}` : '';
  const steps: ((file: Buffer) => Buffer)[] =
    'op' in edit
      ? [(file) => applyLineEdit(file, edit, MAX_ADDED_BYTES)]
      : edit.edits.map(({ old_string, new_string }, index) => {
          const each = { old_string: adapt(old_string), new_string };
          return (file) => applyEdit(file, each, `edit ${index + 1}`);
        });
  let edited = utf8;
  for (const step of steps) {
    const file = edited;
    edited = await paced(context, () => step(file)).catch((error: unknown) => {
      throw new Error(errorMessage(error) + note);
    });
  }
  const after = await paced(context, () => restore(edited));
  return { path, count: steps.length, before, after, note };
}

async function readEditable(context: FileContext, path: string): Promise<Buffer> {
  const advice = 'Use sh to change it.';
  const { bytes } = await loadFile(context, path, { maxMb: MAX_FILE_MB, advice });
  if (isBinary(bytes))
    throw new Error(`the file is binary, or UTF-16 with no byte order mark. ${advice}`);
  return bytes;
}
