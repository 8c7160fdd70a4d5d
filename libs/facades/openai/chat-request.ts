// The body of `POST /chat/completions`. Fields that errand has no use for are ignored.
import { z } from 'zod';
import { ImageUrl, JsonSchema } from '#protocol';
import {
  type Ask,
  AttachedFile,
  contentSchema,
  type Entry,
  FunctionDefinition,
  joinText,
  readShared,
  Role,
  SharedFields,
  splitInstructions,
  toCallerTool,
  toMessage,
  ToolMode,
} from './ask.js';

const TextPart = z.object({ type: z.literal('text'), text: z.string() });

const Part = z.discriminatedUnion('type', [
  TextPart,
  z
    .object({ type: z.literal('refusal'), refusal: z.string() })
    .transform(({ refusal }) => ({ text: refusal })),
  z
    .object({ type: z.literal('image_url'), image_url: z.object({ url: ImageUrl }) })
    .transform(({ image_url }) => ({ image: image_url.url })),
  z.object({ type: z.literal('file'), file: AttachedFile }),
]);

const Id = z.string().max(200);

const ToolCall = z.object({ id: Id, function: z.object({ name: Id, arguments: z.string() }) });

const ChatMessage = z.discriminatedUnion('role', [
  z.object({ role: z.literal('tool'), tool_call_id: Id, content: contentSchema('text', TextPart) }),
  z.object({
    role: Role,
    content: contentSchema('text', Part).nullish(),
    tool_calls: z.array(ToolCall).nullish(),
  }),
]);

function toEntries(message: z.infer<typeof ChatMessage>): Entry[] {
  if (message.role === 'tool') {
    const answer = { output: joinText(message.content) };
    return [{ type: 'answer', id: message.tool_call_id, answer }];
  }
  const calls = message.tool_calls ?? [];
  return [
    toMessage(message.role, message.content ?? []),
    ...calls.map(({ id, function: call }): Entry => ({ type: 'call', id, ...call })),
  ];
}

const Format = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'json_object']) }),
  z.object({ type: z.literal('json_schema'), json_schema: z.object({ schema: JsonSchema }) }),
]);

const NamedFunction = z
  .object({ function: z.object({ name: Id }) })
  .transform((choice) => choice.function);

export const ChatRequest = SharedFields.extend({
  messages: z.array(ChatMessage),
  tools: z
    .array(z.object({ type: z.literal('function'), function: FunctionDefinition }))
    .max(64)
    .nullish(),
  tool_choice: z
    .union([ToolMode, NamedFunction], { error: 'must be auto, none, required or one function' })
    .nullish(),
  response_format: Format.nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  max_tokens: z.int().min(1).nullish(),
  max_completion_tokens: z.int().min(1).nullish(),
  reasoning_effort: Id.nullish(),
  n: z.literal(1, 'must be 1, because a request is one job').nullish(),
  functions: z.null('is the old form of tools, which errand does not take').optional(),
  web_search_options: z.null('is for a hosted tool, and errand has none').optional(),
});
export type ChatRequest = z.infer<typeof ChatRequest>;

export function readChatRequest(body: ChatRequest, session: string | undefined): Ask {
  const { response_format: format, reasoning_effort } = body;
  const max_tokens = body.max_completion_tokens ?? body.max_tokens;
  const anyObject = format?.type === 'json_object' ? { type: 'object' } : undefined;
  return {
    api: 'chat',
    ...readShared(body, { max_tokens, reasoning_effort }),
    ...splitInstructions(body.messages.flatMap(toEntries)),
    tools: (body.tools ?? []).map((tool) => toCallerTool(tool.function)),
    toolChoice: body.tool_choice ?? 'auto',
    schema: format?.type === 'json_schema' ? format.json_schema.schema : anyObject,
    session,
    echo: {},
  };
}
