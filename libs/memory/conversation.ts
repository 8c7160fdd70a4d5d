import { z } from 'zod';
import type { Message } from '#agent';
import { parseJson } from '#protocol';

const BOM = '\uFEFF';

const Call = z.object({
  id: z.string(),
  type: z.literal('function').default('function'),
  function: z.object({ name: z.string(), arguments: z.string() }),
});

const StoredMessage: z.ZodType<Message> = z.discriminatedUnion('role', [
  z.object({ role: z.literal('user'), content: z.string() }),
  z.object({
    role: z.literal('assistant'),
    content: z.string().nullable().default(null),
    tool_calls: z
      .array(Call)
      .nullish()
      .transform((calls) => calls ?? undefined),
  }),
  z.object({ role: z.literal('tool'), tool_call_id: z.string(), content: z.string() }),
]);

/** The entries of conversation.json as they are, or undefined if it is not a JSON list. */
export function parseEntries(file: Buffer): unknown[] | undefined {
  const value = parseJson(new TextDecoder().decode(file));
  return Array.isArray(value) ? value : undefined;
}

/** The entries that are conversation. A stored system message is not: memory never instructs. */
export function toMessages(entries: unknown[]): Message[] {
  return entries.flatMap((entry) => StoredMessage.safeParse(entry).data ?? []);
}

/** Indented and with a byte order mark, as CSAgent writes it. */
export function formatEntries(entries: unknown[]): string {
  return `${BOM}${JSON.stringify(entries, null, 2)}\n`;
}
