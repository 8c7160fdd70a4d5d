import { createHash } from 'node:crypto';
import { type Message, type MessageCall, OUTCOME_UNKNOWN, type Reasoning } from '#agent';
import type { Quirks } from './quirks.js';

type Said = Extract<Message, { role: 'assistant' }>;
type Result = Extract<Message, { role: 'tool' }>;
type Part = { type: 'text'; text: string } | { type: 'image_url'; image_url: { url: string } };
type WireMessage = Message | { role: 'system' | 'user'; content: string | Part[] };

/** Mistral's templates want roles to alternate, and refuse a user message after a tool result. */
const NUDGE: Message = { role: 'user', content: 'Go on.' };
const STOPPED: Message = { role: 'assistant', content: '(stopped)' };
const LOOKING: Message = { role: 'assistant', content: '(waiting for the image)' };

const NO_IMAGE = '[An image is left out here, because this model cannot see images.]';
/** What Gemini takes in place of a signature, on a call that another model made. */
const NO_SIGNATURE = { google: { thought_signature: 'skip_thought_signature_validator' } };

/**
 * The conversation in the shape that the strictest servers want, whatever a cancel, a crash or
 * another program left in it. The stored conversation is not changed, and no message depends on a
 * later turn, so that the server's prefix cache hits.
 */
export function toWireMessages(messages: readonly Message[], quirks: Quirks = {}): Message[] {
  const wire: Message[] = [];
  const takenIds = new Set<string>();

  function addUser(text: string, images: string[], bridge: Message): void {
    const last = wire.at(-1);
    if (last?.role === 'tool') wire.push(bridge);
    const user = last?.role === 'user' ? last : { role: 'user' as const, content: '' };
    if (user !== last) wire.push(user);
    const note = quirks.noImages && images.length > 0 ? NO_IMAGE : '';
    user.content = [user.content, text.toWellFormed(), note].filter(Boolean).join('\n\n');
    if (images.length > 0 && !note) user.images = [...(user.images ?? []), ...images];
  }

  function addReply(message: Said, results: Result[]): void {
    const content = message.content?.toWellFormed() || null;
    const stored = message.tool_calls ?? [];
    if (!content && stored.length === 0) return;
    if (wire.at(-1)?.role === 'assistant') wire.push(NUDGE);
    const calls: MessageCall[] = [];
    wire.push({
      role: 'assistant',
      content,
      ...(stored.length > 0 && { tool_calls: calls }),
      ...reasoningOf(message, quirks),
    });
    const images: string[] = [];
    for (const call of stored) {
      const at = results.findIndex((result) => result.tool_call_id === call.id);
      const [result] = at < 0 ? [] : results.splice(at, 1);
      const id = claimId(call.id, takenIds, quirks);
      calls.push(wireCall({ ...call, id }, quirks));
      const output = result ? result.content.toWellFormed() || '(no output)' : OUTCOME_UNKNOWN;
      const answer: Result = { role: 'tool', tool_call_id: id, content: output };
      if (quirks.resultImages) answer.images = result?.images;
      else images.push(...(result?.images ?? []));
      wire.push(answer);
    }
    // Most servers take images only from the user.
    if (images.length > 0) addUser('Images from the tool results above:', images, LOOKING);
  }

  for (const [index, message] of messages.entries()) {
    if (message.role === 'user') addUser(message.content, message.images ?? [], STOPPED);
    else if (message.role === 'assistant' && wire.length > 0) {
      addReply(message, resultsAfter(messages, index));
    }
  }
  return wire;
}

/** Puts the instructions first, and images in the parts that carry them. */
export function withInstructions(
  messages: Message[],
  instructions: string,
  { foldSystem }: Quirks,
): WireMessage[] {
  const system = instructions.toWellFormed();
  const wire = messages.map((message, index): WireMessage => {
    if (message.role !== 'user') return message;
    const { content, images = [] } = message;
    const text = foldSystem && system && index === 0 ? `${system}\n\n${content}` : content;
    if (images.length === 0) return { role: 'user', content: text };
    const parts = images.map((url): Part => ({ type: 'image_url', image_url: { url } }));
    return { role: 'user', content: text ? [{ type: 'text', text }, ...parts] : parts };
  });
  return foldSystem || !system ? wire : [{ role: 'system', content: system }, ...wire];
}

function resultsAfter(messages: readonly Message[], index: number): Result[] {
  const results: Result[] = [];
  for (let at = index + 1; ; at++) {
    const message = messages[at];
    if (message?.role !== 'tool') return results;
    results.push(message);
  }
}

/** The id itself if the server takes it and no earlier call has it, else one derived from it. */
function claimId(stored: string, taken: Set<string>, { shortIds }: Quirks): string {
  const form = shortIds ? /^[a-zA-Z0-9]{9}$/ : /^.{1,40}$/;
  let id = stored;
  while (!form.test(id) || taken.has(id)) {
    id = createHash('sha256').update(`${taken.size} ${id}`).digest('hex').slice(0, 9);
  }
  taken.add(id);
  return id;
}

function wireCall({ extra_content: stored, ...call }: MessageCall, quirks: Quirks): MessageCall {
  const extra = stored ?? (quirks.needsSignatures ? NO_SIGNATURE : undefined);
  return extra && !quirks.bareHistory ? { ...call, extra_content: extra } : call;
}

/** Reasoning takes room, so it goes back only where it led to calls, unless the server insists. */
function reasoningOf(message: Said, quirks: Quirks): Reasoning {
  const text = message.reasoning_content?.toWellFormed();
  const details = message.reasoning_details;
  if (quirks.needsReasoning) return { reasoning_content: text || ' ' };
  if (quirks.bareHistory || !message.tool_calls?.length) return {};
  if (details?.length) return { reasoning_details: details };
  return text ? { reasoning_content: text } : {};
}
