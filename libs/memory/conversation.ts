import { z } from 'zod';
import { type Message, Reasoning } from '#agent';
import { JsonObject } from '#protocol';

/** Other programs leave null where they have nothing. */
function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return schema.optional().catch(undefined);
}

const Call = z.object({
  id: z.string(),
  type: z.literal('function').default('function'),
  function: z.object({ name: z.string(), arguments: z.string() }),
  extra_content: optional(JsonObject),
});

const Parts = z
  .array(z.object({ text: z.string().optional() }))
  .transform((parts) => parts.flatMap(({ text }) => text ?? []).join(' '));
const Text = z.union([z.string(), Parts]);

/** The names of files beside the conversation. */
const Images = optional(z.array(z.string()));

export const StoredMessage: z.ZodType<Message> = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), content: Text, images: Images }),
  z.object({
    role: z.literal('assistant'),
    content: Text.nullable().default(null),
    tool_calls: optional(z.array(Call)),
    reasoning_content: optional(Reasoning.shape.reasoning_content),
    reasoning_details: optional(Reasoning.shape.reasoning_details),
  }),
  z.object({ role: z.literal('tool'), tool_call_id: z.string(), content: Text, images: Images }),
]);

/** The entries that are conversation. A stored system message is not: memory never instructs. */
export function toMessages(entries: unknown[]): Message[] {
  return entries.flatMap((entry) => StoredMessage.safeParse(entry).data ?? []);
}

/**
 * The entries to store for a conversation. As long as it has only grown, another program's entries
 * stay exactly as they are. After a cut, what is no message still stays, and goes first.
 */
export function toEntries(stored: unknown[], added: Message[], kept?: Message[]): unknown[] {
  if (!kept) return [...stored, ...added];
  return [...stored.filter((entry) => !StoredMessage.safeParse(entry).success), ...kept];
}
