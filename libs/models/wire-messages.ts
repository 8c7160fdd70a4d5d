import { type Message, OUTCOME_UNKNOWN } from '#agent';

/** Mistral's templates want roles to alternate, and refuse a user message after a tool result. */
const NUDGE: Message = { role: 'user', content: 'Go on.' };
const BRIDGE: Message = { role: 'assistant', content: '(stopped)' };

/**
 * The conversation in the shape that the strictest servers want, whatever a cancel, a crash or
 * another program left in it. The stored conversation is not changed.
 */
export function toWireMessages(messages: readonly Message[]): Message[] {
  const wire: Message[] = [];
  for (const [index, message] of messages.entries()) {
    const last = wire.at(-1);
    if (message.role === 'user') {
      const content = message.content.toWellFormed();
      if (last?.role === 'tool') wire.push(BRIDGE);
      if (last?.role === 'user') last.content += `\n\n${content}`;
      else wire.push({ role: 'user', content });
    } else if (message.role === 'assistant' && last) {
      const content = message.content?.toWellFormed() || null;
      const calls = message.tool_calls ?? [];
      if (last.role === 'assistant' && (content || calls.length > 0)) wire.push(NUDGE);
      if (calls.length > 0) {
        wire.push({ role: 'assistant', content, tool_calls: calls });
        const results = resultsAfter(messages, index);
        for (const { id } of calls) {
          wire.push({
            role: 'tool',
            tool_call_id: id,
            content: results.get(id) ?? OUTCOME_UNKNOWN,
          });
        }
      } else if (content) wire.push({ role: 'assistant', content });
    }
  }
  return wire;
}

function resultsAfter(messages: readonly Message[], index: number): Map<string, string> {
  const results = new Map<string, string>();
  for (let at = index + 1; ; at++) {
    const message = messages[at];
    if (message?.role !== 'tool') return results;
    results.set(message.tool_call_id, message.content.toWellFormed() || '(no output)');
  }
}
