// The body of `POST /responses`. Fields that errand has no use for are ignored.
import { z } from 'zod';
import { withoutNulls } from '#base';
import { ImageUrl, JsonSchema, SessionName } from '#protocol';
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
import { invalid } from './errors.js';
import { SERVER_LABEL } from './output.js';

const TextPart = z.object({ type: z.enum(['input_text', 'output_text']), text: z.string() });

const Part = z.discriminatedUnion('type', [
  TextPart,
  z
    .object({ type: z.literal('refusal'), refusal: z.string() })
    .transform(({ refusal }) => ({ text: refusal })),
  z
    .object({ type: z.literal('input_image'), image_url: ImageUrl })
    .transform(({ image_url }) => ({ image: image_url })),
  z
    .looseObject({ type: z.literal('input_file') })
    .transform((part): unknown => part)
    .pipe(AttachedFile)
    .transform((file) => ({ file })),
]);

const Id = z.string().max(200);

const TypedItem = z.discriminatedUnion('type', [
  z.object({ type: z.literal('message'), role: Role, content: contentSchema('input_text', Part) }),
  z.object({ type: z.literal('item_reference'), id: Id }),
  z.object({ type: z.literal('function_call'), call_id: Id, name: Id, arguments: z.string() }),
  z.object({
    type: z.literal('function_call_output'),
    call_id: Id,
    output: contentSchema('input_text', TextPart),
  }),
  z.object({
    type: z.literal('mcp_approval_response'),
    approval_request_id: Id,
    approve: z.boolean(),
    reason: z.string().nullish(),
  }),
  // Clients send these back as they got them, and a history has no place for them.
  z.object({ type: z.enum(['reasoning', 'mcp_call', 'mcp_approval_request', 'mcp_list_tools']) }),
]);

/** A message and a reference may leave out their type. */
const Item = z.preprocess((item) => {
  if (typeof item !== 'object' || item === null || Reflect.get(item, 'type')) return item;
  return { ...item, type: 'id' in item && !('role' in item) ? 'item_reference' : 'message' };
}, TypedItem);

function toEntry(item: z.infer<typeof Item>): Entry {
  switch (item.type) {
    case 'message':
      return toMessage(item.role, item.content);
    case 'item_reference':
      return { type: 'reference', id: item.id };
    case 'function_call':
      return { type: 'call', id: item.call_id, name: item.name, arguments: item.arguments };
    case 'function_call_output':
      return { type: 'answer', id: item.call_id, answer: { output: joinText(item.output) } };
    case 'mcp_approval_response': {
      const decision = item.approve ? 'allow' : 'reject';
      const answer = { decision, reason: item.reason ?? undefined } as const;
      return { type: 'answer', id: item.approval_request_id, answer };
    }
    default:
      return { type: 'other' };
  }
}

const NO_HOSTED_TOOLS = 'because an agent has its own tools, and errand hosts no others';

const Tool = z.discriminatedUnion(
  'type',
  [
    FunctionDefinition.extend({ type: z.literal('function') }),
    // The Agents SDK takes approvals only from a server that it has declared. Its URL is not used.
    z.object({
      type: z.literal('mcp'),
      server_label: z.literal(SERVER_LABEL, `must be ${SERVER_LABEL}, ${NO_HOSTED_TOOLS}`),
    }),
  ],
  { error: `must be function, ${NO_HOSTED_TOOLS}` },
);

const Format = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'json_object']) }),
  z.object({
    type: z.literal('json_schema'),
    name: z.string().max(200).default('result'),
    description: z.string().max(4000).nullable().default(null),
    schema: JsonSchema,
    strict: z.boolean().nullish().transform(Boolean),
  }),
]);

export const ResponsesRequest = SharedFields.extend({
  input: z.preprocess(
    (input) => (typeof input === 'string' ? [{ role: 'user', content: input }] : input),
    z.array(Item),
  ),
  instructions: z.string().nullish(),
  tools: z.array(Tool).max(65).nullish(),
  tool_choice: z
    .union([ToolMode, z.object({ type: z.literal('function'), name: Id })], {
      error: 'must be auto, none, required or one function',
    })
    .nullish(),
  text: z.object({ format: Format.nullish() }).nullish(),
  previous_response_id: Id.nullish(),
  conversation: z
    .preprocess(
      (given) => z.object({ id: z.string() }).safeParse(given).data?.id ?? given,
      SessionName,
    )
    .nullish(),
  background: z.boolean().nullish(),
  store: z.boolean().nullish(),
  max_output_tokens: z.int().min(1).nullish(),
  reasoning: z.object({ effort: Id.nullish() }).nullish(),
  prompt: z.null('is a stored prompt, and errand has none. Use instructions').optional(),
});
export type ResponsesRequest = z.infer<typeof ResponsesRequest>;

export function readResponsesRequest(body: ResponsesRequest): Ask {
  const { conversation, previous_response_id, max_output_tokens, instructions } = body;
  if (conversation && previous_response_id)
    throw invalid('conversation', 'does not go with previous_response_id');
  const functions = (body.tools ?? []).filter((tool) => tool.type === 'function');
  const format = body.text?.format;
  const effort = body.reasoning?.effort;
  const anyObject = format?.type === 'json_object' ? { type: 'object' } : undefined;
  return {
    api: 'responses',
    ...readShared(body, { max_tokens: max_output_tokens, reasoning_effort: effort }),
    ...splitInstructions(body.input.map(toEntry), instructions),
    tools: functions.map(toCallerTool),
    toolChoice: body.tool_choice ?? 'auto',
    schema: format?.type === 'json_schema' ? format.schema : anyObject,
    conversation: conversation ?? undefined,
    previous: previous_response_id ?? undefined,
    echo: withoutNulls({
      instructions,
      previous_response_id,
      conversation: conversation && { id: conversation },
      tools: functions.map((tool) => ({
        description: null,
        parameters: null,
        strict: null,
        ...tool,
      })),
      tool_choice: body.tool_choice,
      text: format && { format },
      reasoning: effort ? { effort, summary: null } : null,
      max_output_tokens,
      temperature: body.temperature,
      top_p: body.top_p,
      presence_penalty: body.presence_penalty,
      frequency_penalty: body.frequency_penalty,
      background: body.background,
      store: body.store,
      metadata: body.metadata,
    }),
  };
}
