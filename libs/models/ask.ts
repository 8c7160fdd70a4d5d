import { type ModelRequest, OverflowError, type Reply, type ReplyListener } from '#agent';
import type { Attempt } from './attempt.js';
import type { ModelEntry } from './catalog.js';
import { EmptyReply, Refusal } from './failures.js';
import { lowerReserve } from './overflow.js';
import { learnFrom, OUTPUT_FIELDS, type Quirks } from './quirks.js';
import { sentOptions } from './request-body.js';
import { withRetries } from './retry.js';
import type { Server } from './server.js';
import { toTextRequest } from './text-protocol/request.js';
import { costOf, estimatePrompt, looksCut, usageOf } from './usage.js';

const MAX_ADAPTATIONS = 8;
/** A server may be restarted with a larger window. */
const REVEALED_WINDOW_MS = 60 * 60_000;

export interface Target {
  name: string;
  entry: ModelEntry;
  server: Server;
}

/** Gets a reply from one model: retries what may pass, and reshapes what the server refuses. */
export async function askModel(
  { name, entry, server }: Target,
  asked: ModelRequest,
  listener: ReplyListener,
  signal: AbortSignal,
): Promise<Reply> {
  const { toolProtocol } = entry;
  const native = { ...asked, model: entry.id, options: { ...entry.options, ...asked.options } };
  const request = toolProtocol === 'text' ? toTextRequest(native) : native;
  const estimate = estimatePrompt(request);
  const known = server.quirks.get(entry.id) ?? {};
  const quirks = { ...known, ...(entry.foldSystem && { foldSystem: true }) };
  let attempt: Attempt = { name, request, quirks, expected: { tools: asked.tools, toolProtocol } };
  let adaptations = 0;

  async function adaptiveAttempt(): Promise<Reply> {
    try {
      return await server.attempt(attempt, listener, signal);
    } catch (error) {
      const window = error instanceof OverflowError ? error.counts.windowTokens : undefined;
      if (window) server.revealedWindows.set(entry.id, window, REVEALED_WINDOW_MS);
      if (!(error instanceof Refusal || error instanceof OverflowError)) throw error;
      const adapted = adapt(attempt, error, estimate);
      if (!adapted || ++adaptations > MAX_ADAPTATIONS) throw error;
      attempt = adapted;
      listener.onRetry(error.message);
      return adaptiveAttempt();
    }
  }

  const reply = await withRetries(
    adaptiveAttempt,
    signal,
    listener.onRetry,
    server.entry.retry,
  ).catch((error: unknown) => {
    // LM Studio answers a prompt that is too long with an empty stream.
    if (!(error instanceof EmptyReply && error.unread && looksCut(0, estimate))) throw error;
    throw new OverflowError('The model server sent nothing in reply to a long prompt.');
  });
  // Only a change that led to a reply is worth keeping.
  if (attempt.quirks !== quirks) {
    const foldSystem = entry.foldSystem ? known.foldSystem : attempt.quirks.foldSystem;
    server.quirks.set(entry.id, { ...attempt.quirks, foldSystem });
    warnOfLosses(attempt, quirks, listener);
  }
  const usage = usageOf(reply, estimate);
  if (looksCut(usage.input_tokens, estimate)) {
    listener.onWarning?.(
      'prompt_truncated',
      `The server read ${usage.input_tokens} tokens of about ${estimate}, so ${name} may have lost its instructions and tools. Raise the server's window, or set context_tokens to it.`,
    );
  }
  return { ...reply, usage: { ...usage, usd: costOf(usage, entry) } };
}

function adapt(
  attempt: Attempt,
  error: Refusal | OverflowError,
  estimate: number,
): Attempt | undefined {
  const { request } = attempt;
  if (error instanceof Refusal) {
    const quirks = learnFrom(error.body, attempt.quirks, sentOptions(request, attempt.quirks));
    return quirks && { ...attempt, quirks };
  }
  for (const field of OUTPUT_FIELDS) {
    const lowered = lowerReserve(Number(request.options?.[field]), error.counts, estimate);
    if (!lowered) continue;
    return {
      ...attempt,
      request: { ...request, options: { ...request.options, [field]: lowered } },
    };
  }
  return undefined;
}

function warnOfLosses({ name, quirks }: Attempt, before: Quirks, listener: ReplyListener): void {
  if (quirks.noImages && !before.noImages) {
    listener.onWarning?.('images_dropped', `${name} takes no images, so they are left out.`);
  }
  for (const option of quirks.refusedOptions ?? []) {
    if (before.refusedOptions?.includes(option)) continue;
    listener.onWarning?.(
      'option_dropped',
      `${name} refuses the option ${option}, so it is left out.`,
    );
  }
}
