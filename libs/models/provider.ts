import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { type Model, ModelError, type ModelRequest, type Reply, type ReplyListener } from '#agent';
import { attemptReply, type Patience } from './attempt.js';
import { createClient } from './client.js';
import { toModelError } from './failures.js';

const MAX_ATTEMPTS = 4;
const FIRST_BACKOFF_MS = 500;
const LONGEST_WAIT_MS = 60_000;
const LIST_TIMEOUT_MS = 10_000;

const ModelList = z.object({ data: z.array(z.object({ id: z.string() })) });

export interface AttemptReport {
  model: string;
  outcome: 'ok' | 'error' | 'aborted';
  firstTokenSeconds: number | undefined;
}

export interface ProviderOptions extends Patience {
  url: string;
  key: string | undefined;
  model: string | undefined;
  onAttempt?: (report: AttemptReport) => void;
}

export interface Provider extends Model {
  /** The configured model, or else the only one that the server lists. */
  defaultModel(signal?: AbortSignal): Promise<string>;
  /** The same, if it is known yet. */
  knownDefault(): string | undefined;
  close(): Promise<void>;
}

export function connectProvider(options: ProviderOptions): Provider {
  const client = createClient(options.url, options.key);
  let chosen = options.model;

  /** Servers quote a wrong key back, and the message goes to callers. */
  function explain(error: unknown): ModelError {
    const failed = toModelError(error);
    if (options.key) failed.message = failed.message.replaceAll(options.key, '[model key]');
    return failed;
  }

  async function withRetries<T>(
    attempt: () => Promise<T>,
    signal: AbortSignal | undefined,
    onRetry?: (reason: string) => void,
  ): Promise<T> {
    for (let attempts = 1; ; attempts++) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        signal?.throwIfAborted();
        const failed = explain(error);
        const backoff = FIRST_BACKOFF_MS * 2 ** (attempts - 1) * (0.5 + Math.random());
        const wait = failed.retryAfterMs ?? backoff;
        if (!failed.retryable || attempts === MAX_ATTEMPTS || wait > LONGEST_WAIT_MS) throw failed;
        onRetry?.(failed.message);
        await sleep(wait, undefined, { signal });
      }
    }
  }

  async function reportedAttempt(
    request: ModelRequest,
    listener: ReplyListener,
    signal: AbortSignal,
  ): Promise<Reply> {
    const began = performance.now();
    const report: AttemptReport = {
      model: request.model,
      outcome: 'ok',
      firstTokenSeconds: undefined,
    };
    const onFirstToken = (): void => {
      report.firstTokenSeconds = (performance.now() - began) / 1000;
    };
    try {
      return await attemptReply(
        client.openai,
        request,
        { ...listener, onFirstToken },
        options,
        signal,
      );
    } catch (error) {
      report.outcome = signal.aborted ? 'aborted' : 'error';
      throw error;
    } finally {
      options.onAttempt?.(report);
    }
  }

  async function onlyModel(signal: AbortSignal | undefined): Promise<string> {
    const body = await client.openai.get<unknown>('/models', { signal, timeout: LIST_TIMEOUT_MS });
    const names = ModelList.safeParse(body).data?.data.map(({ id }) => id) ?? [];
    if (names[0] !== undefined && names.length === 1) return names[0];
    const listed =
      names.length > 0 ? `several models (${names.slice(0, 20).join(', ')})` : 'no model';
    throw new ModelError(
      `The model server lists ${listed}. Set ERRAND_MODEL, or name a model in the job.`,
      false,
    );
  }

  return {
    reply: (request, listener, signal) =>
      withRetries(() => reportedAttempt(request, listener, signal), signal, listener.onRetry),
    defaultModel: async (signal) => (chosen ??= await withRetries(() => onlyModel(signal), signal)),
    knownDefault: () => chosen,
    close: () => client.close(),
  };
}
