import { messageOf } from '#base';
import type { ToolCall } from '#protocol';
import type { Ticket } from './entries.js';
import type { Log, ToolResult } from './types.js';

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
  const { status, output, ...hidden } = result;
  log.append({
    type: 'tool.ended',
    data: {
      call_id: call.id,
      name: call.name,
      status,
      // Some servers refuse an empty message.
      output: output || '(no output)',
      duration_ms: Math.round(durationMs),
    },
    private: hidden,
  });
}

export function errorResult(error: unknown): ToolResult {
  return { status: 'error', output: `Error: ${messageOf(error)}` };
}
