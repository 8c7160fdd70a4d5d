import type { Connection } from './connection.js';
import { asFailure, explain, ServerFailure } from './failure.js';
import type { ToolList } from './listing.js';
import type { Endpoint } from './types.js';

const RETRY_SECONDS = 10;
const MAX_RETRY_MS = 300_000;

/** What is remembered of a server from one connection to the next. */
export interface ServerHistory {
  /** The tools that the latest connection began with. */
  listing?: ToolList;
  lastFailure?: { failure: ServerFailure; waitMs: number; retryAt: number };
}

/** Connects to a server when that is needed, and again when the connection is lost. */
export class Connector {
  private readonly connections = new Set<Connection>();
  private latest: Connection | undefined;
  private opening: Promise<Connection> | undefined;
  private refreshing: Promise<void> | undefined;
  private closed = false;

  constructor(
    readonly endpoint: Endpoint,
    readonly history: ServerHistory = {},
  ) {}

  get connection(): Connection | undefined {
    return this.latest?.usable ? this.latest : undefined;
  }

  connect(): Promise<Connection> {
    if (this.connection) return Promise.resolve(this.connection);
    this.opening ??= this.attempt(() => this.open()).finally(() => (this.opening = undefined));
    return this.opening;
  }

  /** Connects or lists again, as needed. After a failure, one job at a time waits for a retry. */
  async refresh(): Promise<void> {
    const { lastFailure } = this.history;
    if (lastFailure) {
      if (performance.now() < lastFailure.retryAt) return;
      lastFailure.retryAt = performance.now() + this.endpoint.server.start_seconds * 1000;
    }
    const { connection } = this;
    const update = (): Promise<unknown> =>
      connection ? this.attempt(() => connection.list()) : this.connect();
    // `attempt` has recorded any failure in the history, where jobs read it.
    const done = (): void => (this.refreshing = undefined);
    await (this.refreshing ??= update().then(done, done));
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.connections].map((connection) => connection.close()));
  }

  private async open(): Promise<Connection> {
    // The SDK is loaded only once a server is wanted.
    const { Connection } = await import('./connection.js');
    if (this.closed) throw new ServerFailure('was disconnected');
    const connection = new Connection(this.endpoint, () => this.connections.delete(connection));
    this.connections.add(connection);
    await connection.open();
    // Some servers add tools as soon as they know their client.
    if (connection.stale) await connection.list().catch(() => undefined);
    this.history.listing = connection.listing;
    this.latest = connection;
    return connection;
  }

  private async attempt<T>(work: () => Promise<T>): Promise<T> {
    try {
      const result = await work();
      this.history.lastFailure = undefined;
      return result;
    } catch (error) {
      const failure = asFailure(error);
      if (this.closed) throw failure;
      const { name, server, onLog, retrySeconds = RETRY_SECONDS } = this.endpoint;
      const earlier = this.history.lastFailure?.waitMs;
      const waitMs = earlier ? Math.min(2 * earlier, MAX_RETRY_MS) : retrySeconds * 1000;
      this.history.lastFailure = { failure, waitMs, retryAt: performance.now() + waitMs };
      onLog?.('warn', name, explain(failure, server));
      throw failure;
    }
  }
}
