import {
  type Gate,
  ModelError,
  type ModelRequest,
  OverflowError,
  type Reply,
  type ReplyListener,
  UNHEARD,
} from '#agent';
import { withTimeout } from '#base';
import { Adapter, warnOfLosses } from './adapt.js';
import type { Attempt } from './attempt.js';
import type { ModelConfig } from './catalog.js';
import { EmptyReplyError, readOverflow, ServerError } from './failures.js';
import { TRIAL } from './prompts.js';
import { withRetries } from './retry.js';
import type { ModelServer } from './server.js';
import { toTextRequest } from './text-protocol/request.js';
import { switchThinking } from './thinking.js';
import { completeUsage, estimatePrompt, looksTruncated } from './usage.js';

const TRIAL_MS = 60_000;

export interface Target {
  name: string;
  config: ModelConfig;
  server: ModelServer;
  gate?: Gate;
}

/** Gets a reply from one model. It retries temporary failures, and adapts a refused request. */
export async function askModel(
  key: string,
  target: Target,
  asked: ModelRequest,
  listener: ReplyListener,
  signal: AbortSignal,
): Promise<Reply> {
  const { name, config, server, gate } = target;
  const toolProtocol = config.tool_protocol;
  const quirks = {
    ...server.quirks.get(config.id),
    ...(config.fold_system && { foldSystem: true }),
  };
  const api = quirks.needsResponses ? 'responses' : server.client.api;
  const options = { ...switchThinking(config.options, asked.think, api), ...asked.options };
  const native = { ...asked, model: config.id, options };
  const request = toolProtocol === 'text' ? toTextRequest(native) : native;
  const estimate = estimatePrompt(request);
  const toolSetup = { tools: asked.tools, toolProtocol };
  const adapter = new Adapter(server.client.api, { name, request, quirks, toolSetup });

  async function adaptiveAttempt(): Promise<Reply> {
    try {
      return await server.attempt(key, adapter.attempt, listener, signal);
    } catch (error) {
      const billed = error instanceof ModelError ? error.billed : undefined;
      if (billed)
        listener.onDiscard?.({ model: name, usage: completeUsage(billed, estimate, config) });
      if (error instanceof OverflowError) noteWindow(server, request, error);
      const isRefusal = error instanceof ServerError || error instanceof OverflowError;
      if (!isRefusal || !adapter.adapt(error)) throw error;
      listener.onRetry(error.message);
      return adaptiveAttempt();
    }
  }

  const trial = (): Promise<boolean> =>
    answersTrial(key, target, adapter.attempt, listener, signal);
  const policy = server.retryPolicy(config.id, gate, trial);
  const retried = withRetries(adaptiveAttempt, policy, signal, listener.onRetry);
  const reply = await retried.catch((error: unknown) => {
    // LM Studio answers a prompt that is too long with an empty stream.
    const wasIgnored = error instanceof EmptyReplyError && error.unread;
    if (!wasIgnored || !looksTruncated(0, estimate)) throw error;
    throw new OverflowError('The model server sent nothing in reply to a long prompt.');
  });
  // Only a change that led to a reply is worth keeping.
  if (adapter.attempt.quirks !== quirks) {
    server.quirks.set(config.id, { ...server.quirks.get(config.id), ...adapter.listLessons() });
    warnOfLosses(server.client.api, adapter.attempt, quirks, listener);
  }
  const usage = completeUsage(reply, estimate, config);
  if (looksTruncated(usage.input_tokens, estimate)) {
    listener.onWarning?.(
      'prompt_truncated',
      `The server read ${usage.input_tokens} tokens of about ${estimate}, so ${name} may have lost its instructions and tools. Raise the server's window, or set context_tokens to it.`,
    );
  }
  return { ...reply, usage };
}

/** The window holds for every caller, so it must not be one that the error quotes from the request. */
function noteWindow(server: ModelServer, request: ModelRequest, { counts }: OverflowError): void {
  const window = counts.windowTokens;
  if (window && window !== readOverflow(JSON.stringify(request))?.windowTokens) {
    server.revealedWindows.set(request.model, window);
  }
}

/** Whether the model answers a request that has nothing of the job's. Its cost counts as the job's. */
async function answersTrial(
  key: string,
  { name, config, server }: Target,
  { quirks }: Attempt,
  listener: ReplyListener,
  signal: AbortSignal,
): Promise<boolean> {
  const request: ModelRequest = {
    model: config.id,
    instructions: TRIAL.instructions,
    messages: [{ role: 'user', content: TRIAL.prompt }],
    tools: [],
    options: config.options,
  };
  const trial: Attempt = {
    name,
    request,
    quirks,
    toolSetup: { tools: [], toolProtocol: 'native' },
  };
  const send = (limited: AbortSignal): Promise<Reply> =>
    server.attempt(key, trial, UNHEARD, limited);
  const reply = await withTimeout(signal, TRIAL_MS, send).catch(() => undefined);
  if (reply)
    listener.onDiscard?.({
      model: name,
      usage: completeUsage(reply, estimatePrompt(request), config),
    });
  return reply !== undefined;
}
