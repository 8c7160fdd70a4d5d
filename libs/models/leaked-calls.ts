import type { ToolSpec } from '#agent';
import { type FoundCall, parseObject } from './finish-call.js';
import { isQuoted } from './quoting.js';

export const LEAK_MARKERS = ['<tool_call>', '<function='];

/** Finding out whether a tag is quoted reads all the text before it. */
const MAX_EXAMPLES = 32;
const UNREADABLE =
  'Error: this call was written as text and could not be run. Send it again as a tool call.';

export interface Reading {
  text: string;
  calls: FoundCall[];
}

/** Calls that the server's parser left in the text. Only those that end the reply, unquoted, count. */
export function readLeakedCalls(text: string, tools: ToolSpec[]): Reading {
  const isOffered = (call: FoundCall): boolean => tools.some(({ name }) => name === call.name);
  const bare = text.trimStart().startsWith('{') ? jsonCall(text) : undefined;
  if (bare) return isOffered(bare) ? { text: '', calls: [bare] } : { text, calls: [] };

  let examples = 0;
  for (const { index } of text.matchAll(/<tool_call>\s*[{<]|<function=/g)) {
    if (++examples > MAX_EXAMPLES) break;
    const before = text.slice(0, index);
    const calls = isQuoted(before) ? undefined : callsToTheEnd(text.slice(index));
    if (!calls) continue;
    const checked = calls.map((call) => (isOffered(call) ? call : { ...call, defect: UNREADABLE }));
    return { text: before, calls: checked };
  }
  return { text, calls: [] };
}

function callsToTheEnd(text: string): FoundCall[] | undefined {
  const calls: FoundCall[] = [];
  for (let rest = text; rest;) {
    const wrapped = rest.startsWith('<tool_call>');
    if (!wrapped && !rest.startsWith('<function=')) return undefined;
    const close = wrapped ? '</tool_call>' : '</function>';
    const at = rest.indexOf(close);
    const end = at < 0 ? rest.length : at + close.length;
    const body = (
      wrapped ? rest.slice('<tool_call>'.length, at < 0 ? end : at) : rest.slice(0, end)
    ).trim();
    const name = /(?:"name":\s*"|<function=)([\w-]+)/.exec(body)?.[1] ?? '';
    calls.push(
      jsonCall(body) ?? xmlCall(body) ?? { id: '', name, arguments: '', defect: UNREADABLE },
    );
    // Qwen's coder models often leave out the opening tag alone.
    rest = rest.slice(end).replace(/^\s*(<\/tool_call>\s*)?/, '');
  }
  return calls;
}

function jsonCall(json: string): FoundCall | undefined {
  const { name, arguments: input, parameters, description } = parseObject(json) ?? {};
  const given = input ?? parameters;
  // With a description, it is a tool's definition.
  if (typeof name !== 'string' || given === undefined || description) return undefined;
  return { id: '', name, arguments: JSON.stringify(given) };
}

function xmlCall(xml: string): FoundCall | undefined {
  const [, name, body = ''] = /^<function=([\w.-]+)>(.*)<\/function>$/s.exec(xml) ?? [];
  const parts = body.split('</parameter>');
  if (!name || parts.pop()?.trim()) return undefined;
  const fields: [string, string][] = [];
  for (const part of parts) {
    const [, key, value = ''] = /^\s*<parameter=([\w.-]+)>\n?(.*?)\n?$/s.exec(part) ?? [];
    if (!key) return undefined;
    fields.push([key, value]);
  }
  return { id: '', name, arguments: JSON.stringify(Object.fromEntries(fields)) };
}
