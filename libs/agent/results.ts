import { messageOf, shorten } from '#base';
import type { ToolCall, ToolFault, ToolStatus } from '#protocol';
import type { Ticket } from './entries.js';
import { type Log, type ResultDetails, ToolError, type ToolResult } from './types.js';

const MAX_PATH_CHARS = 4096;
const MAX_LISTED_CHARS = 128 * 1024;

const GENERAL_FAULTS: Record<ToolStatus, ToolFault | undefined> = {
  ok: undefined,
  error: 'failed',
  denied: 'not_allowed',
  interrupted: 'interrupted',
};

export function recordStart(
  log: Log,
  { id, name, arguments: input }: ToolCall,
  ticket?: Ticket,
): void {
  log.append({
    type: 'tool.started',
    data: { call_id: id, name, arguments: input },
    private: { ticket },
  });
}

export function recordResult(
  log: Log,
  call: ToolCall,
  result: ToolResult & { note?: string },
  durationMs = 0,
): void {
  const { status, output, details, ...hidden } = result;
  log.append({
    type: 'tool.ended',
    data: {
      call_id: call.id,
      name: call.name,
      status,
      // Some servers refuse an empty message.
      output: output || '(no output)',
      details: boundDetails({ ...details, fault: details?.fault ?? GENERAL_FAULTS[status] }),
      duration_ms: Math.round(durationMs),
    },
    private: hidden,
  });
}

function boundDetails(details: ResultDetails): ResultDetails {
  const { path, entries } = details;
  let chars = 0;
  const listed = entries?.filter(
    (entry) => (chars += JSON.stringify(entry).length) <= MAX_LISTED_CHARS,
  );
  return {
    ...details,
    ...(path !== undefined && { path: shorten(path, MAX_PATH_CHARS) }),
    ...(chars > MAX_LISTED_CHARS && { entries: listed, truncated: true }),
  };
}

export function errorResult(error: unknown): ToolResult {
  const details = error instanceof ToolError ? error.details : undefined;
  return { status: 'error', output: `Error: ${messageOf(error)}`, details };
}
