import type { ToolCall } from '#protocol';
import { type Preview, previewCall } from '#tools';

export type Call = Omit<ToolCall, 'id'>;

const SUBJECTS = ['cmd', 'pattern', 'query', 'url', 'message', 'source', 'archive', 'path'];

/** The argument that says most about a call, such as its command or its path. */
export function subjectOf({ arguments: input }: Call): string {
  const subject = SUBJECTS.map((name) => input[name]).find((value) => typeof value === 'string');
  return subject ?? (Object.keys(input).length > 0 ? JSON.stringify(input) : '');
}

/** Nothing if the call writes no file, or would fail, or replaces one that is not text. */
export function changeBy(call: Call, root: string): Promise<Preview | undefined> {
  return previewCall({ root, staging: root, owner: undefined }, call).catch(() => undefined);
}
