import type { ToolCall } from './events.js';
import { oneLine } from './text.js';

const TITLE_CHARS = 200;

const SUBJECTS = ['cmd', 'pattern', 'query', 'url', 'message', 'source', 'archive', 'path'];

const KINDS = [
  ['execute', /^(sh$|git_)/],
  ['edit', /^(write_file|edit_file|copy_file|zip|unzip|save_attachment)$/],
  ['move', /^move_file$/],
  ['delete', /^delete_file$/],
  ['search', /^(search_files|web_search|find_tools)$/],
  ['fetch', /^(fetch_url|http_request)$/],
  ['read', /^(read_|list_dir$|tree$)/],
] as const;

type Call = Omit<ToolCall, 'id'>;

/** The argument that says most about a call, such as its command or its path. */
export function subjectOf({ arguments: input }: Call): string {
  const subject = SUBJECTS.map((name) => input[name]).find((value) => typeof value === 'string');
  return subject ?? (Object.keys(input).length > 0 ? JSON.stringify(input) : '');
}

/** How a call is shown to a person, in ACP's terms. */
export function labelOf(call: Call): { title: string; kind: (typeof KINDS)[number][0] | 'other' } {
  const subject = subjectOf(call);
  return {
    title: oneLine(subject ? `${call.name}: ${subject}` : call.name, TITLE_CHARS),
    kind: KINDS.find(([, names]) => names.test(call.name))?.[0] ?? 'other',
  };
}
