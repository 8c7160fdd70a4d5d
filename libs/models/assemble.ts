import { ModelError, type Reply, type ReplyCall, type ReplyListener } from '#agent';
import { JsonObject, nestsDeeperThan, NO_USAGE, parseJson, type Usage } from '#protocol';
import type { CallDelta, Chunk } from './chunk.js';

export const MAX_REPLY_CHARS = 64 * 1024 * 1024;
const MAX_CALLS = 128;
const MAX_NAME_CHARS = 200;
const MAX_ARGUMENT_DEPTH = 64;

interface CallDraft {
  index: number | undefined;
  id: string;
  name: string;
  arguments: string;
}

export interface Draft {
  model: string;
  text: string;
  calls: CallDraft[];
  usage: Usage;
  finishReason?: string;
  /** Characters of text, reasoning and calls so far. */
  size: number;
}

export function emptyDraft(model: string): Draft {
  return { model, text: '', calls: [], usage: NO_USAGE, size: 0 };
}

export function addChunk(draft: Draft, chunk: Chunk, listener: ReplyListener): void {
  const choice = chunk.choices?.[0];
  const text = choice?.delta?.content ?? '';
  const reasoning = choice?.delta?.reasoning_content ?? choice?.delta?.reasoning ?? '';
  if (reasoning) listener.onReasoning(reasoning);
  if (text) listener.onText(text);
  draft.text += text;
  draft.size += text.length + reasoning.length;
  for (const delta of choice?.delta?.tool_calls ?? []) addCallDelta(draft, delta);
  if (choice?.finish_reason) draft.finishReason = choice.finish_reason;
  if (chunk.model) draft.model = chunk.model.slice(0, MAX_NAME_CHARS);
  if (chunk.usage) {
    draft.usage = {
      input_tokens: chunk.usage.prompt_tokens,
      cached_input_tokens: chunk.usage.prompt_tokens_details?.cached_tokens ?? 0,
      output_tokens: chunk.usage.completion_tokens,
      usd: null,
    };
  }
  if (draft.size > MAX_REPLY_CHARS || draft.calls.length > MAX_CALLS) {
    throw new ModelError(`The reply is over 64 MB or has over ${MAX_CALLS} tool calls.`, false);
  }
}

/** A delta extends the latest call with its index, unless it brings another id. */
function addCallDelta(draft: Draft, delta: CallDelta): void {
  const index = delta.index ?? undefined;
  const id = delta.id?.slice(0, MAX_NAME_CHARS) ?? '';
  let call = draft.calls.findLast((known) => index === undefined || known.index === index);
  if (!call || (id && call.id && id !== call.id)) {
    call = { index, id, name: '', arguments: '' };
    draft.calls.push(call);
  }
  const given = delta.function?.arguments ?? '';
  const piece = typeof given === 'string' ? given : JSON.stringify(given);
  call.id ||= id;
  call.name ||= delta.function?.name?.slice(0, MAX_NAME_CHARS) ?? '';
  call.arguments += piece;
  draft.size += piece.length + 1;
}

export function finishDraft({ model, text, calls, usage, finishReason }: Draft): Reply {
  const truncated = finishReason === 'length';
  if (calls.length === 0 && text.trim() === '') {
    const why = truncated ? ': it reached its output limit first' : '';
    throw new ModelError(`The model gave an empty reply${why}.`, !truncated);
  }
  return { model, text, usage, truncated, calls: calls.map((call) => finishCall(call, truncated)) };
}

function finishCall({ id, name, arguments: json }: CallDraft, truncated: boolean): ReplyCall {
  const call = { id, name: name || 'unnamed' };
  const input = nestsDeeperThan(json, MAX_ARGUMENT_DEPTH)
    ? undefined
    : JsonObject.safeParse(parseJson(json.trim() || '{}')).data;
  if (input) return { ...call, arguments: input };
  const defect = truncated
    ? 'Error: the arguments were cut off at the output limit, so the call was not run. Send less at a time.'
    : 'Error: the arguments were not a valid JSON object, so the call was not run. Send it again.';
  return { ...call, arguments: {}, defect };
}
