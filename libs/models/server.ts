import { ModelError, type Reply, type ReplyListener } from '#agent';
import { type Attempt, attemptReply, type Patience } from './attempt.js';
import { Cache } from './cache.js';
import type { ProviderEntry } from './catalog.js';
import { createClient } from './client.js';
import { toModelError } from './failures.js';
import { createListing, type Listing, parseList } from './listing.js';
import type { Quirks } from './quirks.js';
import { withRetries } from './retry.js';
import { Slots } from './waiting.js';

const LIST_TIMEOUT_MS = 5000;

export interface AttemptReport {
  model: string;
  outcome: 'ok' | 'error' | 'aborted';
  firstTokenSeconds: number | undefined;
}

export interface ServerOptions extends Patience {
  onAttempt?: (report: AttemptReport) => void;
}

/** One provider: its connections, and what is known of its models by their ids. */
export class Server {
  readonly slots = new Slots();
  readonly quirks = new Cache<Quirks>();
  readonly revealedWindows = new Cache<number>();
  readonly listing: Listing = createListing((path) => this.get(path));
  /** The only model that the server lists, once that was asked. */
  onlyModel: string | undefined;
  private readonly client;

  constructor(
    readonly entry: ProviderEntry,
    private readonly options: ServerOptions,
  ) {
    this.client = createClient(entry.url, entry.key);
  }

  serves({ url, key }: ProviderEntry): boolean {
    return url === this.entry.url && key === this.entry.key;
  }

  attempt(attempt: Attempt, listener: ReplyListener, signal: AbortSignal): Promise<Reply> {
    return this.slots.run(async () => {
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
        const heard = { ...listener, onFirstToken };
        return await attemptReply(this.client.openai, attempt, heard, this.options, signal);
      } catch (error) {
        report.outcome = signal.aborted ? 'aborted' : 'error';
        throw this.explain(error);
      } finally {
        this.options.onAttempt?.(report);
      }
    }, signal);
  }

  async findOnlyModel(signal: AbortSignal | undefined): Promise<string> {
    if (this.onlyModel !== undefined) return this.onlyModel;
    const body = await withRetries(
      () => this.get('models', signal),
      signal,
      undefined,
      this.entry.retry,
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
      throw this.explain(error);
    }
  }

  /** Servers quote a wrong key back, and the message goes to callers. */
  private explain(error: unknown): ModelError {
    const failed = toModelError(error);
    if (this.entry.key) failed.message = failed.message.replaceAll(this.entry.key, '[model key]');
    return failed;
  }
}
