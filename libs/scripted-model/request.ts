import { z } from 'zod';
import { JsonObject, parseJson } from '#protocol';

const Text = z
  .string()
  .min(1)
  .refine((text) => text.isWellFormed(), 'has half a surrogate pair');

const Call = z.strictObject({
  id: Text,
  type: z.literal('function'),
  function: z.strictObject({
    name: Text,
    arguments: z
      .string()
      .refine((json) => JsonObject.safeParse(parseJson(json)).success, 'is not a JSON object'),
  }),
});

const Message = z.discriminatedUnion('role', [
  z.strictObject({ role: z.enum(['system', 'user']), content: Text }),
  z.strictObject({
    role: z.literal('assistant'),
    content: Text.nullable(),
    tool_calls: z.array(Call).min(1).optional(),
  }),
  z.strictObject({ role: z.literal('tool'), tool_call_id: Text, content: Text }),
]);
type Message = z.infer<typeof Message>;

const Tool = z.strictObject({
  type: z.literal('function'),
  function: z.strictObject({
    name: z.string().regex(/^[\w-]{1,64}$/),
    description: Text,
    parameters: z.looseObject({ type: z.literal('object'), properties: JsonObject }),
  }),
});

/** What the strictest hosted and local servers accept. */
export const ChatRequest = z.strictObject({
  model: Text,
  messages: z.array(Message).superRefine((messages, context) => {
    const message = orderProblem(messages);
    if (message) context.addIssue({ code: 'custom', message });
  }),
  tools: z.array(Tool).min(1).optional(),
  stream: z.literal(true),
  stream_options: z.strictObject({ include_usage: z.boolean() }).optional(),
});
export type ChatRequest = z.infer<typeof ChatRequest>;

const MAY_FOLLOW: Record<Message['role'] | 'start', Message['role'][]> = {
  start: ['system', 'user'],
  system: ['user'],
  user: ['assistant'],
  assistant: ['user', 'tool'],
  tool: ['tool', 'assistant'],
};

function orderProblem(messages: Message[]): string | undefined {
  const seenIds = new Set<string>();
  const unanswered = new Set<string>();
  let previous: keyof typeof MAY_FOLLOW = 'start';
  for (const message of messages) {
    if (!MAY_FOLLOW[previous].includes(message.role))
      return `${message.role} cannot follow ${previous}`;
    previous = message.role;
    if (message.role === 'tool') {
      if (!unanswered.delete(message.tool_call_id)) return 'a tool result has no call';
    } else if (unanswered.size > 0) return 'a tool call has no result';
    if (message.role !== 'assistant') continue;
    if (!message.content && !message.tool_calls) return 'an assistant message is empty';
    for (const { id } of message.tool_calls ?? []) {
      if (seenIds.has(id)) return `the call id ${id} is used twice`;
      seenIds.add(id);
      unanswered.add(id);
    }
  }
  if (unanswered.size > 0) return 'a tool call has no result';
  return previous === 'user' || previous === 'tool' ? undefined : `${previous} cannot be last`;
}
