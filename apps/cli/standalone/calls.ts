import type { ToolCall } from '#protocol';
import { type Preview, previewCall } from '#tools';

export type Call = Omit<ToolCall, 'id'>;

/** Nothing if the call writes no file, or would fail, or replaces one that is not text. */
export function changeBy(call: Call, root: string): Promise<Preview | undefined> {
  return previewCall({ root, staging: root, owner: undefined }, call).catch(() => undefined);
}
