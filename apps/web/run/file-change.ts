// What a call of one of the two file-writing tools would change.
import { z } from 'zod';
import { type Files, hasCode, type ToolCall } from '#protocol';
import { compareParts, compareTexts, type FileDiff } from './patch.js';

const MAX_COMPARED_BYTES = 2 ** 20;

// They are strict, so that a call with any other argument is shown as it is.
const Write = z.strictObject({ path: z.string(), content: z.string() });
const Edit = z.strictObject({
  path: z.string(),
  edits: z.array(z.strictObject({ old_string: z.string(), new_string: z.string() })),
});

type Input = Omit<ToolCall, 'id'>;

export function readWrite({ name, arguments: input }: Input): z.infer<typeof Write> | undefined {
  return name === 'write_file' ? Write.safeParse(input).data : undefined;
}

/** The change as far as the arguments alone tell it. */
export function describeChange(call: Input): FileDiff | undefined {
  const write = readWrite(call);
  if (write)
    return { path: write.path, change: 'modified', lines: compareTexts('', write.content) };
  const edit = call.name === 'edit_file' ? Edit.safeParse(call.arguments).data : undefined;
  return edit && { path: edit.path, change: 'modified', lines: compareParts(edit.edits) };
}

/** Compares a write with the file as it is now. Throws if that is large, binary or not to be read. */
export async function compareWrite(
  files: Pick<Files, 'stream'>,
  session: string,
  { path, content }: z.infer<typeof Write>,
  signal: AbortSignal,
): Promise<FileDiff> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let present = '';
  try {
    for await (const chunk of files.stream(session, path, { signal })) {
      present += decoder.decode(chunk, { stream: true });
      if (present.length > MAX_COMPARED_BYTES) throw new RangeError(`${path} is too large.`);
    }
  } catch (error) {
    if (!hasCode(error, 'not_found')) throw error;
    return { path, change: 'added', lines: compareTexts('', content) };
  }
  return { path, change: 'modified', lines: compareTexts(present, content) };
}
