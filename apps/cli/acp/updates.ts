import type { SessionUpdate, ToolCall as AcpCall, ToolKind } from '@agentclientprotocol/sdk';
import { type JobEvent, oneLine, type ToolCall } from '#protocol';
import { subjectOf } from '../standalone/calls.js';

const TITLE_CHARS = 200;

const KINDS: [ToolKind, RegExp][] = [
  ['execute', /^(sh$|git_)/],
  ['edit', /^(write_file|edit_file|copy_file|zip|unzip|save_attachment)$/],
  ['move', /^move_file$/],
  ['delete', /^delete_file$/],
  ['search', /^(search_files|web_search|find_tools)$/],
  ['fetch', /^(fetch_url|http_request)$/],
  ['read', /^(read_|list_dir$|tree$)/],
];

export function describeCall(call: ToolCall): AcpCall {
  const subject = subjectOf(call);
  return {
    toolCallId: call.id,
    title: oneLine(subject ? `${call.name}: ${subject}` : call.name, TITLE_CHARS),
    kind: KINDS.find(([, names]) => names.test(call.name))?.[0] ?? 'other',
    rawInput: call.arguments,
  };
}

/** Gives ACP's updates for each event of one turn. */
export function createTranslator(): (event: JobEvent) => SessionUpdate[] {
  /** Those that the client has not heard of yet. */
  const untold = new Map<string, ToolCall>();
  let hasSpoken = false;
  function announce(id: string, status: 'pending' | 'in_progress'): SessionUpdate[] {
    const call = untold.get(id);
    untold.delete(id);
    return call ? [{ sessionUpdate: 'tool_call', ...describeCall(call), status }] : [];
  }

  return ({ type, data }) => {
    switch (type) {
      case 'text.delta':
        hasSpoken = true;
        return [{ sessionUpdate: 'agent_message_chunk', content: textOf(data.text) }];
      case 'reasoning.delta':
        return [{ sessionUpdate: 'agent_thought_chunk', content: textOf(data.text) }];
      case 'step.reset': {
        // ACP cannot take text back, so the next attempt gets a paragraph of its own.
        const needsBreak = hasSpoken;
        hasSpoken = false;
        return needsBreak
          ? [{ sessionUpdate: 'agent_message_chunk', content: textOf('\n\n') }]
          : [];
      }
      case 'model.replied':
        hasSpoken = false;
        for (const call of data.tool_calls) untold.set(call.id, call);
        return [];
      case 'action.required':
        return announce(data.call_id, 'pending');
      case 'tool.started':
        return untold.has(data.call_id)
          ? announce(data.call_id, 'in_progress')
          : [
              {
                sessionUpdate: 'tool_call_update',
                toolCallId: data.call_id,
                status: 'in_progress',
              },
            ];
      case 'tool.ended':
        return [
          ...announce(data.call_id, 'pending'),
          {
            sessionUpdate: 'tool_call_update',
            toolCallId: data.call_id,
            status: data.status === 'ok' ? 'completed' : 'failed',
            content: [{ type: 'content', content: textOf(data.output) }],
            rawOutput: { output: data.output },
          },
        ];
      default:
        return [];
    }
  };
}

function textOf(text: string): { type: 'text'; text: string } {
  return { type: 'text', text };
}
