import { setTimeout as sleep } from 'node:timers/promises';
import { Redis, type RedisOptions, ReplyError } from 'ioredis';
import { z } from 'zod';
import { errorMessage } from '#base';
import { Refusal } from '#protocol';

const RECONNECT_MS = 500;
/** A connection that owes an answer for this long is taken to be cut. */
const SOCKET_TIMEOUT_MS = 15_000;

const MODES = {
  /** Sends a command again if it got no answer. Every script is safe to repeat. */
  patient: { maxRetriesPerRequest: null },
  /** Fails at once, so that a request gets a 503 and does not hang. */
  failFast: {
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
    commandTimeout: 1500,
  },
  subscriber: { enableOfflineQueue: false, autoResubscribe: false, maxRetriesPerRequest: 0 },
} satisfies Record<string, RedisOptions>;

export function connect(url: string, mode: keyof typeof MODES): Redis {
  const options = {
    retryStrategy: (): number => RECONNECT_MS,
    maxLoadingRetryTime: RECONNECT_MS,
    socketTimeout: SOCKET_TIMEOUT_MS,
    keepAlive: 10_000,
    ...MODES[mode],
  };
  const redis = url.startsWith('/')
    ? new Redis({ path: url, ...options })
    : new Redis(url, options);
  // An outage hits every connection; the store reports it once.
  return redis.on('error', () => undefined);
}

/** Gives undefined after `ms`, since work that needs Redis can wait for it without end. */
export function waitAtMost<T>(ms: number, work: T): Promise<Awaited<T> | undefined> {
  return Promise.race([work, sleep(ms, undefined, { ref: false })]);
}

/** Throws a refusal if Redis is away, full or busy, and the error itself if a script is at fault. */
export function orUnavailable(error: unknown): never {
  const message = errorMessage(error);
  const isReply = error instanceof ReplyError;
  if (isReply && !/\b(OOM|LOADING|BUSY|MISCONF|READONLY|NOAUTH)\b/.test(message)) throw error;
  const cause = isReply ? `refuses: ${message.slice(0, 100)}` : 'cannot be reached';
  const advice = 'Try again; for a job, with the same Idempotency-Key.';
  throw new Refusal('unavailable', `Redis ${cause}. ${advice}`);
}

/** Makes an object of a list of names and values, which is how Redis returns a hash. */
export function pairUp<T>(flat: T[]): Record<string, T> {
  const values = flat.filter((_, at) => at % 2 === 1);
  return Object.fromEntries(values.map((value, at) => [String(flat[at * 2]), value]));
}

export const Hash = z.array(z.string()).transform(pairUp);
export type Hash = z.infer<typeof Hash>;

/** Each setting that errand needs, with its value and what any other value risks. */
const NEEDED = [
  ['appendonly', 'yes', 'a restart of Redis loses jobs'],
  ['appendfsync', 'always', 'a power cut loses the last events and can repeat a tool call'],
  ['no-appendfsync-on-rewrite', 'no', 'a power cut during a rewrite loses events'],
  ['maxmemory-policy', 'noeviction', 'Redis can drop jobs and locks when it is full'],
] as const;

const Config = z.union([Hash, z.record(z.string(), z.string())]);

/** One sentence for each Redis setting that breaks a promise. */
export async function durabilityWarnings({ redis }: { redis: Redis }): Promise<string[]> {
  try {
    const warnings = NEEDED.map(async ([name, value, risk]) => {
      const actual = Config.parse(await redis.config('GET', name))[name] ?? value;
      if (actual === value) return [];
      return `Redis has ${name} ${actual}, so ${risk}. Set ${name} ${value}.`;
    });
    return (await Promise.all(warnings)).flat();
  } catch {
    // Hosted Redis often forbids CONFIG.
    const needs = NEEDED.map(([name, value]) => `${name} ${value}`).join(', ');
    return [`Redis did not show its settings. errand needs: ${needs}.`];
  }
}
