import { EventEmitter, once } from 'node:events';
import {
  type FeedEvent,
  FeedId,
  type FeedOptions,
  type Job,
  type JobStatus,
  parseField,
  withEarlierStatus,
} from '#protocol';

const FEED_LENGTH = 5000;

/** The latest changes of status of a folder's jobs. */
export class LocalFeed {
  /** It is in every id, so that an id from an earlier process is not taken for one of this. */
  private readonly epoch = Date.now();
  private readonly changes = new Map<number, { job: string; status: JobStatus }>();
  private last = 0;
  private readonly news = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly findJob: (id: string) => Job | undefined,
    private readonly closing: AbortSignal,
  ) {
    closing.addEventListener('abort', () => this.news.emit('news'));
  }

  add(job: string, status: JobStatus): void {
    this.changes.set(++this.last, { job, status });
    this.changes.delete(this.last - FEED_LENGTH);
    this.news.emit('news');
  }

  /** The id of the latest change. */
  get end(): string {
    return `${this.epoch}-${this.last}`;
  }

  /** As `Jobs.feed`. It ends when the folder is closed. */
  async *read({ after, signal }: FeedOptions = {}): AsyncGenerator<FeedEvent, void> {
    const [epoch, given] = parseField('after', FeedId.optional(), after)?.split('-') ?? [];
    let read = Number(epoch) === this.epoch ? Number(given) : Number.NaN;
    const id = (): string => `${this.epoch}-${read}`;
    for (let type: 'ready' | 'reset' = after ? 'reset' : 'ready'; ; type = 'reset') {
      signal?.throwIfAborted();
      const change = this.changes.get(read + 1);
      if (change) {
        read++;
        const job = this.findJob(change.job);
        if (job) yield { id: id(), type: 'job', job: withEarlierStatus(job, change.status) };
      } else if (read !== this.last) {
        read = this.last;
        yield { id: id(), type };
      } else if (this.closing.aborted) return;
      else await once(this.news, 'news', { signal }).catch(() => signal?.throwIfAborted());
    }
  }
}
