import { oneLine, type ToolCall } from '#protocol';
import type { ToolUse } from './types.js';

const TITLE_CHARS = 200;

/** The arguments that say most about a call, best first. */
const SUBJECTS = ['cmd', 'pattern', 'query', 'url', 'message', 'source', 'archive', 'path'];

const KINDS = Object.entries({
  execute: /^(sh$|git_)/,
  edit: /^(write_file|edit_file|copy_file|zip|unzip|save_attachment)$/,
  move: /^move_file$/,
  delete: /^delete_file$/,
  search: /^(search_files|web_search|find_tools)$/,
  fetch: /^(fetch_url|http_request)$/,
  read: /^(read_|list_dir$|tree$)/,
});

/** A call as the ACP agent describes it. */
export function toolUseOf({ id, name, arguments: values }: ToolCall): ToolUse {
  const input = JSON.stringify(values);
  const named = SUBJECTS.map((field) => values[field]).find((value) => typeof value === 'string');
  const subject = named ?? (input === '{}' ? '' : input);
  return {
    id,
    title: oneLine(subject ? `${name}: ${subject}` : name, TITLE_CHARS),
    kind: KINDS.find(([, names]) => names.test(name))?.[0] ?? 'other',
    input,
  };
}
