import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls } from 'node:tls';
import { AbstractConnector, Redis, type RedisOptions } from 'ioredis';
import { parseSentinelUrl } from '#config';
import { findOutage, isDemotion, Outage } from './outage.js';
import { Sentinels, tlsOptions } from './sentinels.js';
import { findFault, type ServerInfo } from './server.js';
import { cutWhenSilent } from './silence.js';

const RECONNECT_MS = 250;
/** A connection that owes an answer for this long is taken to be cut. */
const SOCKET_TIMEOUT_MS = 15_000;
/** A request waits this long for a Redis that says nothing. A busy disk can take seconds to sync. */
const SILENCE_MS = 5000;
/** A socket that is being left has this long to bring the replies that it owes. */
const LEAVE_MS = 1000;
/** What `reconnectOnError` returns to have the command sent again on the next socket. */
const RESEND = 2;

const MODES = {
  /** Sends a command again if it got no answer. Every script is safe to repeat. */
  patient: { maxRetriesPerRequest: null },
  /** For BullMQ. It also sends a command again that Redis refused for taking no writes. */
  queue: { maxRetriesPerRequest: null },
  /** Fails if Redis is gone or silent, so that a request gets a 503 and does not hang. */
  failFast: {
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    autoResendUnfulfilledCommands: false,
  },
  subscriber: { enableOfflineQueue: false, autoResubscribe: false, maxRetriesPerRequest: 0 },
} satisfies Record<string, RedisOptions>;

type Mode = keyof typeof MODES;

/** A store's connections to Redis. They are ready only on the primary, and leave it together. */
export class Connections {
  private readonly target: { url: string; options: RedisOptions };
  private readonly sentinels: Sentinels | undefined;
  private readonly clients: Redis[] = [];
  /** These include the sockets of the connections that BullMQ makes for itself. */
  private readonly sockets = new Set<Socket>();
  private readonly watches: NodeJS.Timeout[] = [];

  constructor(url: string, sentinelPassword?: string) {
    const viaSentinels = parseSentinelUrl(url);
    if (viaSentinels) {
      const { tls, username, password, db } = viaSentinels;
      this.target = { url: tls ? 'rediss://' : 'redis://', options: { username, password, db } };
      this.sentinels = new Sentinels(viaSentinels, sentinelPassword, () => this.reconnect());
    } else if (url.startsWith('/')) this.target = { url: 'redis://', options: { path: url } };
    else this.target = { url, options: {} };
  }

  open(mode: Mode): Redis {
    const redis: Redis = new Redis(this.target.url, {
      ...this.target.options,
      ...MODES[mode],
      Connector: connectorFor(() => this.dial(redis.options)),
      retryStrategy: () => RECONNECT_MS,
      reconnectOnError: (error) => this.onRefusal(error, mode),
      maxLoadingRetryTime: RECONNECT_MS,
      socketTimeout: mode === 'failFast' ? undefined : SOCKET_TIMEOUT_MS,
      keepAlive: 10_000,
      maintNotifications: 'disabled',
    });
    this.clients.push(redis);
    if (mode === 'failFast') this.watches.push(cutWhenSilent(redis, SILENCE_MS));
    // An outage hits every connection, and is reported for one.
    return redis.on('error', (error) => {
      // ioredis would go on in database 0 after a failed SELECT.
      if (/DB index/.test(error.message)) redis.disconnect(true);
    });
  }

  close(): void {
    for (const redis of this.clients) redis.disconnect();
    for (const watch of this.watches) clearInterval(watch);
    this.sentinels?.close();
  }

  /** Makes every connection look for the primary anew. */
  private reconnect(): void {
    for (const socket of this.sockets) socket.end().setTimeout(LEAVE_MS, () => socket.destroy());
    this.sockets.clear();
  }

  private onRefusal(error: Error, mode: Mode): false | typeof RESEND {
    if (isDemotion(error)) this.reconnect();
    return mode === 'queue' && findOutage(error)?.condition === 'redis_read_only' && RESEND;
  }

  private async dial(options: RedisOptions): Promise<Socket> {
    const address = this.sentinels ? await this.sentinels.findPrimary() : options;
    if (!address) throw new Outage('redis_away', 'a failover is under way.');
    const { host = 'localhost', port = 6379 } = address;
    const { path, family, tls } = options;
    const place = path ? { path } : { host, port, family };
    const socket = tls ? connectTls({ ...place, ...tlsOptions(host) }) : connect(place);
    this.sockets.add(socket);
    return socket.once('close', () => this.sockets.delete(socket));
  }
}

/** ioredis's hook for opening sockets. Its copies of a connection, such as BullMQ's, keep it. */
function connectorFor(dial: () => Promise<Socket>): RedisOptions['Connector'] {
  return class extends AbstractConnector {
    private report: (error: unknown) => void = () => undefined;

    constructor() {
      super(LEAVE_MS);
    }

    async connect(emit: (type: string, error: Error) => void): Promise<Socket> {
      this.report = (error) => error instanceof Error && emit('error', error);
      this.connecting = true;
      // ioredis calls this from its constructor, which must return first.
      await Promise.resolve();
      // ioredis gives up for good if this rejects.
      while (this.connecting) {
        const socket = await dial().catch(this.report);
        socket?.once('error', (error) => (this.firstError = error));
        if (socket && this.connecting) return (this.stream = socket);
        if (socket) socket.destroy();
        else await sleep(RECONNECT_MS);
      }
      throw new Error('Connection is closed.');
    }

    override check(info: ServerInfo): boolean {
      const fault = findFault(info);
      if (fault) this.report(fault);
      return !fault;
    }
  };
}
