// The results of tools in CSAgent's words. The model reads errand's own.
import { posix, resolve as resolvePath } from 'node:path';
import type { Call } from '#protocol';

export interface ChatResult {
  r: string;
  /** The tool failed. */
  e: boolean;
}

/** Turns a path from a call into the absolute one that CSAgent would show. */
type Resolve = (path: unknown) => string;

/** CSAgent says what a refused path was wanted for. */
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

export function wordResult(call: Call, root: string): ChatResult {
  const resolve: Resolve = (path) => resolvePath(root, typeof path === 'string' ? path : '.');
  if (call.details.dry_run) return { r: '[dry-run] Tool not executed.', e: false };
  if (call.details.fault === 'rejected') return { r: 'Tool call declined by user.', e: false };
  if (call.status === 'ok') return { r: wordCommand(call) ?? wordSuccess(call, resolve), e: false };
  return { r: wordCommand(call) ?? wordPathFault(call, resolve) ?? wordFailure(call), e: true };
}

function wordCommand({ kind, status, output, details }: Call): string | undefined {
  if (kind !== 'execute') return undefined;
  const { fault, exit_code: code = null, seconds, bytes } = details;
  if (code === 0) return `OK (exit 0):\n${bytes === 0 ? '' : output}`.trimEnd();
  if (fault === 'timeout') return `Error: command timed out (${seconds}s).`;
  // The command filter of the local modes speaks CSAgent's words already.
  if (fault === 'not_allowed' && status === 'error') return output;
  if (fault !== 'exit_code') return undefined;
  // The last line is errand's note to the model, and not the command's.
  return `Error (exit ${code}):\n${output.slice(0, output.lastIndexOf('\n') + 1)}`.trimEnd();
}

function wordSuccess(call: Call, resolve: Resolve): string {
  const { name, arguments: input, output, details } = call;
  // The results of an older errand have no details to word.
  if (Object.keys(details).length === 0) return output;
  const path = resolve(input.path);
  const route = `'${resolve(input.source)}' -> '${resolve(input.destination)}'`;
  switch (name) {
    case 'write_file':
      return `OK: wrote ${details.bytes} bytes to '${path}'`;
    case 'edit_file':
      return `OK: applied ${details.count} edit(s) to '${path}'.`;
    case 'copy_file':
      return `OK: copied ${route} (${wordSize(details.bytes ?? 0)})`;
    case 'move_file':
      return `OK: moved ${route}`;
    case 'delete_file':
      return `OK: deleted '${path}'`;
    case 'read_file':
      return details.bytes === 0 ? '' : output;
    case 'list_dir':
      return wordListing(call);
    case 'search_files':
      return details.count === 0 && !details.truncated
        ? `No matches for '${String(input.pattern)}' under '${path}'.`
        : output;
    default:
      return output;
  }
}

function wordPathFault(call: Call, resolve: Resolve): string | undefined {
  const { name, arguments: input, details } = call;
  const purpose = Object.hasOwn(PURPOSES, name) ? PURPOSES[name] : undefined;
  if (!purpose) return undefined;
  const path = resolve(input.path);
  const isFolder = purpose === 'listing' || purpose === 'searching';
  if (details.fault === 'not_found') {
    return `Error: ${isFolder ? 'directory ' : ''}not found '${path}'`;
  }
  if (details.fault !== 'outside_workspace') return undefined;
  const rule = `Only ${isFolder ? 'directories' : 'files'} in the current working directory are permitted.`;
  return `Error: ${name} - Path '${path}' is not allowed for ${purpose}. ${rule}`;
}

function wordFailure({ name, output, details: { fault } }: Call): string {
  const why = output.replace(/^Error: /, '');
  if (fault === 'unknown_tool') return `Error: Unknown tool '${name}'`;
  if (fault === 'bad_arguments') return `Error: dispatch failed — ${why}`;
  // errand words the failure of an MCP tool as CSAgent does, with the tool's name in it.
  if (fault === 'failed' && name.startsWith('mcp_')) return `Error: ${why}`;
  return `Error: ${name} - ${why}`;
}

/** CSAgent lists folders first, gives paths from the listed folder, and hides dot names. */
function wordListing({ details }: Call): string {
  const folders: string[] = [];
  const files: string[] = [];
  for (const entry of details.entries ?? []) {
    const path = posix.relative(`/${details.path ?? ''}`, `/${entry.path}`);
    if (path.split('/').some((name) => name.startsWith('.'))) continue;
    if (entry.type === 'folder') folders.push(`[DIR]  ${path}/`);
    else files.push(`[FILE] ${path}  (${wordSize(entry.size ?? 0)})`);
  }
  const notes = details.truncated ? ['[There is more.]'] : [];
  return [...folders, ...files, ...notes].join('\n') || '(empty)';
}

function wordSize(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes < 1024 ** 2) return `${Math.floor(bytes / 1024)} KB`;
  return `${Math.floor(bytes / 1024 ** 2)} MB`;
}
