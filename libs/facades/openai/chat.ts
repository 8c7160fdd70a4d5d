// A stretch as a chat completion. It shows text and the caller's tools, and nothing else.
import type { ResponseFunctionToolCall } from 'openai/resources/responses/responses';
import { stringifyJson } from '#base';
import { parseField, SessionName, totalTokens, type Usage } from '#protocol';
import type { Door } from '../door/index.js';
import { ChatRequest, readChatRequest } from './chat-request.js';
import { JobFailure } from './errors.js';
import { type Following, followStretch, streamFrames, type Target, waitForEnd } from './follow.js';
import { sendJson } from './http.js';
import { completionId } from './ids.js';
import { type Change, readText } from './output.js';
import { chooseEndStatus } from './response.js';
import { startStretch } from './start.js';
import type { Stretch } from './stretch.js';

/** A stream cannot take text back, so it tells its reader. */
const RESTART_NOTE = '\n\n[The reply was interrupted here, and starts again.]\n\n';

/** `POST /chat/completions`. */
export async function createCompletion(door: Door): Promise<void> {
  const { target, stream, withUsage } = await submit(door);
  const following = await followStretch(door, target, { cancels: true });
  const head = {
    id: completionId(target),
    created: following.stretch.createdAt,
    model: target.terms.agent,
  };
  if (!stream)
    return sendJson(door.response, toCompletion(head, await waitForEnd(door, following)));
  const frames = frameChunks(head, following, withUsage);
  return streamFrames(door, frames, (error) => toFrame({ error }));
}

/** This is apart from the wait, so that the body is not held for as long. */
async function submit(
  door: Door,
): Promise<{ target: Target; stream: boolean; withUsage: boolean }> {
  const header = door.request.headers['x-errand-session'] || undefined;
  const session = parseField('X-Errand-Session', SessionName.optional(), header);
  const body = await door.readJson(ChatRequest);
  return {
    target: await startStretch(door, readChatRequest(body, session)),
    stream: Boolean(body.stream),
    withUsage: Boolean(body.stream_options?.include_usage),
  };
}

/** Throws for a job that has failed or was cancelled, since no reason stands for that. */
function chooseFinishReason({ end }: Stretch): string {
  if (!end) return 'tool_calls';
  const status = chooseEndStatus(end);
  if (status === 'completed') return 'stop';
  if (status === 'incomplete') return 'length';
  throw new JobFailure(end.job.error ?? { code: 'cancelled', message: 'The job was cancelled.' });
}

function listToolCalls({ output }: Stretch): object[] {
  return output.items
    .filter((item): item is ResponseFunctionToolCall => item.type === 'function_call')
    .map(({ call_id, name, arguments: json }) => ({
      id: call_id,
      type: 'function',
      function: { name, arguments: json },
    }));
}

function toUsage(usage: Usage): object {
  return {
    prompt_tokens: usage.input_tokens,
    prompt_tokens_details: { cached_tokens: usage.cached_input_tokens },
    completion_tokens: usage.output_tokens,
    total_tokens: totalTokens(usage),
  };
}

/** The content is the model's last message alone, so that a program gets the answer and no more. */
function toCompletion(head: object, stretch: Stretch): object {
  const finish_reason = chooseFinishReason(stretch);
  const last = stretch.output.items.findLast((item) => item.type !== 'function_call');
  const message = {
    role: 'assistant',
    content: (last && readText(last)) || (stretch.end ? '' : null),
    refusal: null,
    ...(!stretch.end && { tool_calls: listToolCalls(stretch) }),
  };
  return {
    ...head,
    object: 'chat.completion',
    choices: [{ index: 0, message, logprobs: null, finish_reason }],
    usage: toUsage(stretch.usage),
    errand: stretch.end?.job,
  };
}

function toFrame(data: object): string {
  return `data: ${stringifyJson(data)}\n\n`;
}

function toContent(change: Change, stretch: Stretch): string {
  if (change.type === 'response.output_text.delta') return change.delta;
  const item = change.type === 'response.output_item.done' ? change.item : undefined;
  const isRetracted = item?.type === 'message' && item.status === 'incomplete' && !stretch.end;
  return isRetracted ? RESTART_NOTE : '';
}

async function* frameChunks(
  head: object,
  { stretch, changes }: Following,
  withUsage: boolean,
): AsyncGenerator<string> {
  const chunk = { ...head, object: 'chat.completion.chunk', ...(withUsage && { usage: null }) };
  const frame = (delta: object, finish_reason: string | null = null, more?: object): string =>
    toFrame({ ...chunk, choices: [{ index: 0, delta, logprobs: null, finish_reason }], ...more });
  yield frame({ role: 'assistant', content: '' });
  for await (const batch of changes) {
    const content = batch.map((change) => toContent(change, stretch)).join('');
    if (content) yield frame({ content });
  }
  for (const [index, call] of listToolCalls(stretch).entries())
    yield frame({ tool_calls: [{ index, ...call }] });
  yield frame({}, chooseFinishReason(stretch), { errand: stretch.end?.job });
  if (withUsage) yield toFrame({ ...chunk, choices: [], usage: toUsage(stretch.usage) });
}
