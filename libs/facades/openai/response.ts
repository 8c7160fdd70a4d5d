// A stretch as a response object, and as the events of a stream.
import { stringifyJson } from '#base';
import { type EndItem, type JsonObject, summarizeTurn, totalTokens, type Usage } from '#protocol';
import type { Following } from './follow.js';
import { responseId } from './ids.js';
import type { Stretch } from './stretch.js';
import type { Terms } from './terms.js';

/** Open Responses requires every one of these fields. */
const DEFAULTS = {
  previous_response_id: null,
  instructions: null,
  reasoning: null,
  max_output_tokens: null,
  max_tool_calls: null,
  safety_identifier: null,
  prompt_cache_key: null,
  tools: [],
  tool_choice: 'auto',
  truncation: 'auto',
  parallel_tool_calls: true,
  text: { format: { type: 'text' } },
  temperature: 1,
  top_p: 1,
  presence_penalty: 0,
  frequency_penalty: 0,
  top_logprobs: 0,
  store: true,
  background: false,
  service_tier: 'default',
  metadata: {},
};

type EndStatus = 'completed' | 'failed' | 'cancelled' | 'incomplete';

const END_STATUSES = {
  end_turn: 'completed',
  max_tokens: 'incomplete',
  cancelled: 'cancelled',
} as const;

/** A stretch with no `end` has stopped for its caller, and is complete as a response. */
export function chooseEndStatus(end: EndItem | undefined): EndStatus {
  if (!end) return 'completed';
  const { stopReason } = summarizeTurn(end);
  return stopReason ? END_STATUSES[stopReason] : 'failed';
}

function toUsage(usage: Usage): object {
  return {
    input_tokens: usage.input_tokens,
    input_tokens_details: { cached_tokens: usage.cached_input_tokens },
    output_tokens: usage.output_tokens,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: totalTokens(usage),
  };
}

/** A response that has no output yet. */
export function toNewResponse(
  { job, after, previous, createdAt }: Stretch,
  { agent, echo }: Terms,
  status: 'queued' | 'in_progress',
): JsonObject {
  return {
    id: responseId({ job, after }),
    object: 'response',
    created_at: createdAt,
    completed_at: null,
    status,
    model: agent,
    output: [],
    error: null,
    incomplete_details: null,
    usage: null,
    ...DEFAULTS,
    ...echo,
    ...(previous !== undefined && { previous_response_id: responseId({ job, after: previous }) }),
  };
}

export function toResponse(stretch: Stretch, terms: Terms): JsonObject {
  const { last, end, hasStarted } = stretch;
  const output = stretch.output.items;
  const soFar = { ...toNewResponse(stretch, terms, hasStarted ? 'in_progress' : 'queued'), output };
  if (!last) return soFar;
  const status = chooseEndStatus(end);
  const { code, message } = end?.job.error ?? {};
  return {
    ...soFar,
    status,
    usage: toUsage(stretch.usage),
    ...(status === 'completed' && { completed_at: last.at }),
    ...(status === 'incomplete' && { incomplete_details: { reason: 'max_output_tokens' } }),
    ...(status === 'failed' && { error: { code, message, type: 'server_error', param: null } }),
    ...(end && { errand: end.job }),
  };
}

/** Numbers a response's events from 0, and frames those that come after `startingAfter`. */
export function createFramer(
  startingAfter: number,
): (event: { type: string } & JsonObject) => string {
  let count = 0;
  return (event) => {
    const sequence_number = count++;
    if (sequence_number <= startingAfter) return '';
    return `event: ${event.type}\ndata: ${stringifyJson({ ...event, sequence_number })}\n\n`;
  };
}

export async function* frameResponse(
  { stretch, changes }: Following,
  terms: Terms,
  frame: ReturnType<typeof createFramer>,
): AsyncGenerator<string> {
  const first = terms.echo.background ? 'queued' : 'in_progress';
  yield frame({ type: 'response.created', response: toNewResponse(stretch, terms, first) });
  const response = toNewResponse(stretch, terms, 'in_progress');
  yield frame({ type: 'response.in_progress', response });
  for await (const batch of changes) yield batch.map(frame).join('');
  const status = chooseEndStatus(stretch.end);
  // No event is named for a cancel, and clients throw on one that they do not know.
  const type = `response.${status === 'cancelled' ? 'incomplete' : status}`;
  yield frame({ type, response: toResponse(stretch, terms) });
}
