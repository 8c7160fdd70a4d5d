import type { SessionUpdate, ToolCall as AcpCall } from '@agentclientprotocol/sdk';
import { type JobEvent, labelOf, type ToolCall } from '#protocol';

export function describeCall(call: ToolCall): AcpCall {
  return { toolCallId: call.id, ...labelOf(call), rawInput: call.arguments };
}

/** Gives ACP's updates for each event of one turn. */
export function createTranslator(): (event: JobEvent) => SessionUpdate[] {
  /** Those that the client has not heard of yet. */
  const untold = new Map<string, ToolCall>();
  let spoken = 0;
  function announce(id: string, status: 'pending' | 'in_progress'): SessionUpdate[] {
    const call = untold.get(id);
    untold.delete(id);
    return call ? [{ sessionUpdate: 'tool_call', ...describeCall(call), status }] : [];
  }

  return ({ type, data }) => {
    switch (type) {
      case 'text.delta':
        spoken += data.text.length;
        return [{ sessionUpdate: 'agent_message_chunk', content: textOf(data.text) }];
      case 'reasoning.delta':
        return [{ sessionUpdate: 'agent_thought_chunk', content: textOf(data.text) }];
      case 'step.reset': {
        // ACP cannot take text back, so the next attempt gets a paragraph of its own.
        // errand/client reads the mark, and drops the broken text.
        const meta = { errand: { retract: spoken } };
        spoken = 0;
        return meta.errand.retract > 0
          ? [{ sessionUpdate: 'agent_message_chunk', content: textOf('\n\n'), _meta: meta }]
          : [];
      }
      case 'model.replied':
        spoken = 0;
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
