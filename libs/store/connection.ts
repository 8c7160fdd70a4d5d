import { Redis, type RedisOptions, ReplyError } from 'ioredis';
import { messageOf } from '#base';
import { Refusal } from '#protocol';

const RECONNECT_MS = 500;
/** A connection that owes an answer for this long is taken to be cut. */
const SOCKET_TIMEOUT_MS = 15_000;

const MANNERS = {
  /** Sends again what got no answer, which every script allows. */
  patient: { maxRetriesPerRequest: null },
  hasty: {
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
    commandTimeout: 1500,
  },
  subscriber: { enableOfflineQueue: false, autoResubscribe: false, maxRetriesPerRequest: 0 },
} satisfies Record<string, RedisOptions>;

export function connect(url: string, manner: keyof typeof MANNERS): Redis {
  const options = {
    retryStrategy: (): number => RECONNECT_MS,
    maxLoadingRetryTime: RECONNECT_MS,
    socketTimeout: SOCKET_TIMEOUT_MS,
    keepAlive: 10_000,
    ...MANNERS[manner],
  };
  const redis = url.startsWith('/')
    ? new Redis({ path: url, ...options })
    : new Redis(url, options);
  // An outage hits every connection; the store reports it once.
  return redis.on('error', () => undefined);
}

export function orUnavailable(error: unknown): never {
  throw asUnavailable(error);
}

/** Tells Redis being away, full or busy from a fault in a script. */
export function asUnavailable(error: unknown): unknown {
  const message = messageOf(error);
  if (
    error instanceof ReplyError &&
    !/\b(OOM|LOADING|BUSY|MISCONF|READONLY|NOAUTH)\b/.test(message)
  )
    return error;
  const cause =
    error instanceof ReplyError ? `refuses: ${message.slice(0, 100)}` : 'cannot be reached';
  return new Refusal(
    'unavailable',
    `Redis ${cause}. Try again; for a job, with the same Idempotency-Key.`,
  );
}
