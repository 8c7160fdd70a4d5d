import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import { ModelError, type Reply, type ReplyListener } from '#agent';
import type { ProviderConfig } from './catalog.js';
import { type Attempt, attemptReply, type Timeouts } from './chat/attempt.js';
import { createClient } from './client.js';
import { toModelError } from './failures.js';
import { createListing, type Listing, MAX_CACHED_MODELS, parseList } from './listing.js';
import type { Quirks } from './quirks.js';
import { withRetries } from './retry.js';

const LIST_TIMEOUT_MS = 5000;
/** A server may be restarted with a larger window. */
const REVEALED_WINDOW_MS = 60 * 60_000;

export interface AttemptReport {
  model: string;
  outcome: 'ok' | 'error' | 'aborted';
  firstTokenSeconds: number | undefined;
}

export interface ModelsOptions extends Timeouts {
  onAttempt?: (report: AttemptReport) => void;
}

/** One provider: its connections, and what is known of its models by their ids. */
export class ModelServer {
  readonly queue = new PQueue();
  readonly quirks = new LRUCache<string, Quirks>({ max: MAX_CACHED_MODELS });
  /** The context windows that the server has named in its errors. */
  readonly revealedWindows = new LRUCache<string, number>({
    max: MAX_CACHED_MODELS,
    ttl: REVEALED_WINDOW_MS,
  });
  readonly listing: Listing = createListing((path) => this.get(path));
  /** The only model that the server lists, once `findOnlyModel` has found it. */
  onlyModel: string | undefined;
  private readonly client;

  constructor(
    readonly config: ProviderConfig,
    private readonly options: ModelsOptions,
  ) {
    this.client = createClient(config.url, config.key);
  }

  serves({ url, key }: ProviderConfig): boolean {
    return url === this.config.url && key === this.config.key;
  }

  attempt(attempt: Attempt, listener: ReplyListener, signal: AbortSignal): Promise<Reply> {
    const send = async (): Promise<Reply> => {
      const began = performance.now();
      const report: AttemptReport = {
        model: attempt.name,
        outcome: 'ok',
        firstTokenSeconds: undefined,
      };
      const onFirstToken = (): void => {
        report.firstTokenSeconds = (performance.now() - began) / 1000;
      };
      try {
        const timed = { ...listener, onFirstToken };
        return await attemptReply(this.client.openai, attempt, timed, this.options, signal);
      } catch (error) {
        report.outcome = signal.aborted ? 'aborted' : 'error';
        throw this.toSafeError(error);
      } finally {
        this.options.onAttempt?.(report);
      }
    };
    return this.queue.add(send, { signal });
  }

  async findOnlyModel(signal: AbortSignal | undefined): Promise<string> {
    if (this.onlyModel !== undefined) return this.onlyModel;
    const body = await withRetries(
      () => this.get('models', signal),
      signal,
      undefined,
      this.config.retry,
    );
    const names = parseList(body)?.map(({ id }) => id) ?? [];
    if (names[0] !== undefined && names.length === 1) return (this.onlyModel = names[0]);
    const listed =
      names.length > 0 ? `several models (${names.slice(0, 20).join(', ')})` : 'no model';
    throw new ModelError(
      `The model server lists ${listed}. Set ERRAND_MODEL, or name a model in the job.`,
      false,
    );
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private async get(path: string, signal?: AbortSignal): Promise<unknown> {
    try {
      return await this.client.getJson(path, LIST_TIMEOUT_MS, signal);
    } catch (error) {
      throw this.toSafeError(error);
    }
  }

  /** Servers quote a wrong key back, and the message goes to callers. */
  private toSafeError(error: unknown): ModelError {
    const failed = toModelError(error);
    if (this.config.key) failed.message = failed.message.replaceAll(this.config.key, '[model key]');
    return failed;
  }
}
