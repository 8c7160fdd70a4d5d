import type { ToolCall } from '#protocol';
import { PathError, type Workspace } from '#workspace';
import { changeOf, readEditable } from './edit-file.js';
import { WriteInput } from './write-file.js';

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
  if (name === 'edit_file') {
    const { path, change } = changeOf(input);
    const before = await readEditable(workspace, path);
    return { path, before: before.toString(), after: change(before).toString() };
  }
  const write = name === 'write_file' ? WriteInput.safeParse(input).data : undefined;
  if (!write) return undefined;
  const before = await readEditable(workspace, write.path).catch((error: unknown) => {
    if (error instanceof PathError && error.fault === 'missing') return undefined;
    throw error;
  });
  return { path: write.path, before: before?.toString(), after: write.content };
}
