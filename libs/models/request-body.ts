import type { ModelRequest } from '#agent';
import { type JsonObject, RESERVED_OPTIONS } from '#protocol';
import { optionKey, OUTPUT_FIELDS, type Quirks } from './quirks.js';
import { toWireMessages, withInstructions } from './wire-messages.js';

const NEED_TOOLS = new Set(['tool_choice', 'parallel_tool_calls']);

export function requestBody(request: ModelRequest, quirks: Quirks): JsonObject {
  const messages = toWireMessages(request.messages, quirks);
  const tools = request.tools.map((tool) => ({ type: 'function', function: tool }));
  return {
    model: request.model,
    messages: withInstructions(messages, request.instructions, quirks),
    ...(tools.length > 0 && { tools }),
    stream: true,
    ...(!quirks.noStreamOptions && { stream_options: { include_usage: true } }),
    ...sentOptions(request, quirks),
  };
}

export function sentOptions({ options = {}, tools }: ModelRequest, quirks: Quirks): JsonObject {
  const sent = Object.entries(options)
    .filter(([name]) => !RESERVED_OPTIONS.includes(name))
    .filter(([name]) => tools.length > 0 || !NEED_TOOLS.has(name))
    .filter(([name, value]) => !quirks.refusedOptions?.includes(optionKey(name, value)))
    .map(([name, value]): [string, unknown] => [
      OUTPUT_FIELDS.some((field) => field === name) ? (quirks.outputField ?? name) : name,
      value,
    ]);
  return Object.fromEntries(sent);
}
