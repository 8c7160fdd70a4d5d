import type { Redis } from 'ioredis';

const PING_EVERY_MS = 15_000;

/** `undefined` in place of a message means that messages may have been missed until now. */
export type Listener = (message: string | undefined) => void;

/** One subscriber connection for every listener of a process. */
export class Feed {
  private readonly channels = new Map<string, Set<Listener>>();
  private readonly pings: NodeJS.Timeout;

  constructor(private readonly redis: Redis) {
    redis.on('message', (channel: string, message: string) => this.tell(channel, message));
    redis.on('ready', () => {
      for (const channel of this.channels.keys())
        this.subscribe(channel, () => this.tell(channel, undefined));
    });
    // A cut connection looks like a quiet one until something is sent.
    this.pings = setInterval(() => void redis.ping().catch(() => undefined), PING_EVERY_MS).unref();
  }

  /** The listener first gets `undefined`, once it is subscribed. The result ends the listening. */
  listen(channel: string, listener: Listener): () => void {
    const listeners = this.channels.get(channel) ?? new Set();
    this.channels.set(channel, listeners.add(listener));
    this.subscribe(channel, () => listener(undefined));
    return () => {
      if (!listeners.delete(listener) || listeners.size > 0) return;
      this.channels.delete(channel);
      this.redis.unsubscribe(channel).catch(() => undefined);
    };
  }

  close(): void {
    clearInterval(this.pings);
    this.redis.disconnect();
  }

  private subscribe(channel: string, then: () => void): void {
    // After a failure, the next `ready` subscribes again.
    if (this.redis.status === 'ready') this.redis.subscribe(channel).then(then, () => undefined);
  }

  private tell(channel: string, message: string | undefined): void {
    for (const listener of this.channels.get(channel) ?? []) listener(message);
  }
}
