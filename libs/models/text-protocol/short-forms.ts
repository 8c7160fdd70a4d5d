import type { JsonObject } from '#protocol';

/** A way to call a tool without JSON. */
export interface ShortForm {
  tag: 'tool' | 'cs';
  name: string;
  tool: string;
  /** The line in the help. A form without one is understood but not taught. */
  help?: string;
  /** Gives nothing if the text is not in this form. */
  read(text: string): JsonObject | undefined;
  /** The reverse of `read`. It may lose arguments that the form cannot express. */
  write(input: JsonObject): string;
}

type Codec = Pick<ShortForm, 'read' | 'write'>;

const NOTHING: Codec = { read: () => ({}), write: () => '' };

function toText(value: unknown): string {
  return typeof value === 'string' || typeof value === 'number' ? String(value) : '';
}

function single(key: string): Codec {
  return { read: (text) => ({ [key]: text.trim() }), write: (input) => toText(input[key]) };
}

const WHOLE_FILE: Codec = {
  read(text) {
    const at = text.indexOf('|');
    return at < 0 ? undefined : { path: text.slice(0, at).trim(), content: text.slice(at + 1) };
  },
  write: ({ path, content }) => `${toText(path)}|${toText(content)}`,
};

const OPERANDS = new Map([
  ['replace_line', ['line', 'text']],
  ['insert_after', ['line', 'text']],
  ['delete_line', ['line']],
  ['append', ['text']],
  ['prepend', ['text']],
  ['replace', ['old', 'text']],
]);

const LINE_EDIT: Codec = {
  read(text) {
    const [path = '', given = '', ...values] = splitAtPipes(text);
    const op = given.trim();
    const keys = OPERANDS.get(op);
    if (!keys || values.length < keys.length) return undefined;
    // Models forget to escape pipes, which is harmless in the last operand.
    values.push(values.splice(keys.length - 1).join('|'));
    const operands = keys.map((key, at): [string, unknown] => {
      const value = values[at] ?? '';
      return [key, key === 'line' && /^\s*\d+\s*$/.test(value) ? Number(value) : value];
    });
    return { path: path.trim(), op, ...Object.fromEntries(operands) };
  },
  write: (input) =>
    ['path', 'op', ...(OPERANDS.get(toText(input.op)) ?? [])]
      .map((key) => toText(input[key]).replace(/[\\|]/g, '\\$&'))
      .join('|'),
};

function splitAtPipes(text: string): string[] {
  const fields: string[] = [];
  let field = '';
  for (const token of text.split(/(\\[\\|]|\|)/)) {
    if (token === '|') {
      fields.push(field);
      field = '';
    } else field += /^\\[\\|]$/.test(token) ? token.slice(1) : token;
  }
  return [...fields, field];
}

const SEED: Codec = {
  ...single('seed'),
  read: (text) => (text.trim() ? { seed: text.trim() } : {}),
};

const SESSIONS: Codec = {
  read: (text) => ({ sessions: text.match(/[^\s,]+/g) ?? [] }),
  write: ({ sessions }) => (Array.isArray(sessions) ? sessions.map(toText).join(',') : ''),
};

export const SHORT_FORMS: ShortForm[] = [
  { tag: 'tool', name: 'exec', tool: 'sh', help: 'exec:COMMAND', ...single('cmd') },
  { tag: 'tool', name: 'read', tool: 'read_file', help: 'read:PATH', ...single('path') },
  { tag: 'tool', name: 'Image', tool: 'read_file', ...single('path') },
  { tag: 'tool', name: 'write', tool: 'write_file', help: 'write:PATH|CONTENT', ...WHOLE_FILE },
  { tag: 'tool', name: 'wget', tool: 'fetch_url', help: 'wget:URL', ...single('url') },
  { tag: 'tool', name: 'edit', tool: 'edit_file', help: 'edit:PATH|replace|OLD|NEW', ...LINE_EDIT },
  { tag: 'cs', name: 'system_status', tool: 'system_status', ...NOTHING },
  { tag: 'cs', name: 'time', tool: 'time', ...NOTHING },
  { tag: 'cs', name: 'tools_status', tool: 'tools_status', ...NOTHING },
  { tag: 'cs', name: 'tools', tool: 'tools_status', ...NOTHING },
  { tag: 'cs', name: 'random', tool: 'random', ...SEED },
  { tag: 'cs', name: 'mem-keys', tool: 'recall', ...NOTHING },
  { tag: 'cs', name: 'mem-get', tool: 'recall', ...SESSIONS },
];
