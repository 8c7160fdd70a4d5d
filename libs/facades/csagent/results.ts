import { posix } from 'node:path';
import type { EventData, JsonObject } from '#protocol';
import type { ChatResult } from './events.js';

interface Call {
  name: string;
  input: JsonObject;
  output: string;
  absolute: (path: unknown) => string;
}

const DRY_RUN = '[dry-run] Tool not executed.';
const COMMAND_TOOL = /^(sh|git_(status|branch|diff|log|commit))$/;

/** What a refused path was wanted for. */
const PURPOSES: Partial<Record<string, string>> = {
  read_file: 'reading',
  read_json: 'reading',
  write_file: 'writing',
  edit_file: 'editing',
  delete_file: 'deletion',
  list_dir: 'listing',
  tree: 'listing',
  search_files: 'searching',
};

/** A tool's result in CSAgent's words. The model reads errand's own. */
export function resultOf(
  { name, status, output }: EventData<'tool.ended'>,
  input: JsonObject,
  root: string,
): ChatResult {
  const absolute = (path: unknown): string =>
    posix.resolve(root, typeof path === 'string' ? path : '.');
  const call = { name, input, output, absolute };
  if (status !== 'ok')
    return { r: commandFailure(call) ?? pathFailure(call) ?? failure(call), e: true };
  return { r: output === DRY_RUN ? output : success(call), e: false };
}

function success(call: Call): string {
  const { name, input, output, absolute } = call;
  const count = /\d+/.exec(output)?.[0];
  if (COMMAND_TOOL.test(name))
    return commandText('OK (exit 0):', output.replace(/^\(no output\)$/, ''));
  switch (name) {
    case 'write_file':
      return `OK: wrote ${count} bytes to '${absolute(input.path)}'`;
    case 'edit_file':
      return `OK: applied ${count} edit(s) to '${absolute(input.path)}'.`;
    case 'copy_file':
      return `OK: copied '${absolute(input.source)}' -> '${absolute(input.destination)}'`;
    case 'move_file':
      return `OK: moved '${absolute(input.source)}' -> '${absolute(input.destination)}'`;
    case 'delete_file':
      return `OK: deleted '${absolute(input.path)}'`;
    case 'read_file':
      return output === '(empty file)' ? '' : output;
    case 'list_dir':
      return listing(call);
    case 'search_files':
      return output === '(no matches)'
        ? `No matches for '${String(input.pattern)}' under '${absolute(input.path)}'.`
        : output;
    default:
      return output;
  }
}

function failure(call: Call): string {
  const { name, output } = call;
  const why = output.replace(/^Error: /, '');
  if (why.startsWith('there is no tool named ')) return `Error: Unknown tool '${name}'`;
  if (why.startsWith('bad arguments. ')) return `Error: dispatch failed — ${why}`;
  if (why.startsWith(`MCP tool '${name}' `) || why.startsWith(`${name} - `)) return `Error: ${why}`;
  return `Error: ${name} - ${why}`;
}

/** Read from the end, where a command's own output cannot stand. */
function commandFailure({ name, output }: Call): string | undefined {
  if (!COMMAND_TOOL.test(name)) return undefined;
  const at = output.lastIndexOf('\n') + 1;
  const note = output.slice(at);
  const [, code] = /^\[exit code (\w+)\]$/.exec(note) ?? [];
  if (code) return commandText(`Error (exit ${code}):`, output.slice(0, at));
  const [, seconds] = /^\[The command timed out after ([\d.]+) s/.exec(note) ?? [];
  return seconds && `Error: command timed out (${seconds}s).`;
}

function pathFailure({ name, input, output, absolute }: Call): string | undefined {
  const purpose = PURPOSES[name];
  if (!purpose) return undefined;
  const path = absolute(input.path);
  const isFolder = purpose === 'listing' || purpose === 'searching';
  if (output.endsWith('" does not exist.')) {
    return `Error: ${isFolder ? 'directory ' : ''}not found '${path}'`;
  }
  if (!output.endsWith('" leads outside the workspace.')) return undefined;
  const rule = `Only ${isFolder ? 'directories' : 'files'} in the current working directory are permitted.`;
  return `Error: ${name} - Path '${path}' is not allowed for ${purpose}. ${rule}`;
}

function commandText(head: string, output: string): string {
  return `${head}\n${output}`.trimEnd();
}

/** Folders first, paths from the listed folder, and no name that starts with a dot. */
function listing({ input, output, absolute }: Call): string {
  const folders: string[] = [];
  const files: string[] = [];
  const notes: string[] = [];
  for (const line of output === '(empty folder)' ? [] : output.split('\n')) {
    const [, entry, bytes] = /^(.+)(?:\/| \((?:(\d+) bytes|link|special file)\))$/.exec(line) ?? [];
    if (entry === undefined) {
      notes.push(line);
      continue;
    }
    const path = posix.relative(absolute(input.path), absolute(entry));
    if (/(^|\/)\.(?!\.\/)/.test(path)) continue;
    if (line.endsWith('/')) folders.push(`[DIR]  ${path}/`);
    else files.push(`[FILE] ${path}  (${sizeText(Number(bytes ?? 0))})`);
  }
  return [...folders, ...files, ...notes].join('\n') || '(empty)';
}

function sizeText(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes < 1024 ** 2) return `${Math.floor(bytes / 1024)} KB`;
  return `${Math.floor(bytes / 1024 ** 2)} MB`;
}
