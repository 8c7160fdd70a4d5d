import { createRequire } from 'node:module';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import * as mcp from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { shorten, unlessAborted } from '#base';
import type { JsonObject } from '#protocol';
import { asFailure, ServerFailure, withoutSecrets } from './failure.js';
import { type ToolList, listTools } from './listing.js';
import { notStarted, startProcess, StdioTransport } from './stdio.js';
import type { Observer } from './transport.js';
import type { Endpoint } from './types.js';

/** Progress extends a call to at most so many times its timeout. */
const MAX_TIMEOUT_FACTOR = 10;
const PING_SECONDS = 10;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const MAX_LOG_CHARS = 2000;
/** What a server that has only the older transport answers to a POST. */
const TRY_LEGACY = [400, 404, 405];

const { version } = z
  .object({ version: z.string() })
  .parse(createRequire(import.meta.url)('#package.json'));

/** One session with a server. Whatever goes wrong with the server is a `ServerFailure`. */
export class Connection {
  listing: ToolList = { tools: [], warnings: [] };
  /** Whether it takes new requests. If not, it closes once the requests in flight have ended. */
  usable = true;
  private readonly client = new Client({ name: 'errand', version });
  private readonly ended = new AbortController();
  private transport: Transport | undefined;
  private closing: Promise<void> | undefined;
  private inFlight = 0;
  private changes = 0;
  private listedChanges = 0;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly onClosed: () => void,
  ) {
    this.client.setNotificationHandler(mcp.ToolListChangedNotificationSchema, () => {
      this.changes++;
    });
  }

  /** The server has said that its tools are no longer those of `listing`. */
  get stale(): boolean {
    return this.changes > this.listedChanges;
  }

  async open(): Promise<void> {
    const { start_seconds } = this.endpoint.server;
    const timer = setTimeout(() => void this.close(this.tooSlow()), start_seconds * 1000);
    try {
      await unlessAborted(this.initialize(), this.ended.signal);
      await this.list();
    } catch (error) {
      void this.close(error);
      throw asFailure(this.ended.signal.reason);
    } finally {
      clearTimeout(timer);
    }
  }

  async list(): Promise<void> {
    const { changes } = this;
    const deadline = performance.now() + this.endpoint.server.start_seconds * 1000;
    this.listing = await listTools(async (cursor) => {
      const seconds = Math.ceil(deadline - performance.now()) / 1000;
      try {
        return await this.request({ method: 'tools/list', params: { cursor } }, seconds);
      } catch (error) {
        if (this.client.getServerCapabilities()?.tools || !this.usable) throw error;
        // Some servers have tools and do not say so; this one has none.
        return { tools: [] };
      }
    });
    this.listedChanges = changes;
  }

  /** An error that the server gives in place of a result comes back as a failed result. */
  async call(name: string, input: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    const request = { method: 'tools/call', params: { name, arguments: input } } as const;
    try {
      return await this.request(request, this.endpoint.server.timeout_seconds, signal);
    } catch (error) {
      if (!(error instanceof mcp.McpError)) throw error;
      return { isError: true, content: [{ type: 'text', text: error.message }] };
    }
  }

  close(cause: unknown = new ServerFailure('was disconnected')): Promise<void> {
    this.usable = false;
    this.ended.abort(cause);
    this.closing ??= Promise.resolve(this.transport?.close()).then(this.onClosed, this.onClosed);
    return this.closing;
  }

  private async initialize(): Promise<void> {
    const { name, server, onLog } = this.endpoint;
    const observer: Observer = {
      log: (text) =>
        onLog?.('debug', name, shorten(withoutSecrets(text, server).trim(), MAX_LOG_CHARS)),
      lost: (failure) => void this.close(failure),
      cut: () => void this.ping().then((failure) => failure && this.close(failure)),
    };
    if ('command' in server) {
      const child = await startProcess(server, this.endpoint).catch((error: unknown) => {
        throw notStarted(error);
      });
      return this.connect(new StdioTransport(child, observer));
    }

    const { httpTransport } = await import('./http.js');
    try {
      await this.connect(httpTransport(server, false, observer));
    } catch (error) {
      if (!TRY_LEGACY.includes(asFailure(error).facts.status ?? 0)) throw error;
      await this.transport?.close();
      await this.connect(httpTransport(server, true, observer)).catch(() => Promise.reject(error));
    }
  }

  private async connect(transport: Transport): Promise<void> {
    this.transport = transport;
    if (this.usable) await this.client.connect(transport, { timeout: LONGEST_TIMER_MS });
    else await transport.close();
  }

  /** Only a job's call has a `signal`, and only then does progress extend the time limit. */
  private async request(
    request: mcp.ClientRequest,
    seconds: number,
    signal?: AbortSignal,
  ): Promise<JsonObject> {
    // The SDK never lets go of a signal, so each request has its own.
    const stop = new AbortController();
    const giveUpAfter = (limit: number): NodeJS.Timeout =>
      setTimeout(() => {
        stop.abort(new ServerFailure(`gave no answer in ${Number(limit.toPrecision(3))} s`));
        if (request.method !== 'ping') void this.ping();
      }, limit * 1000);
    const quiet = giveUpAfter(seconds);
    const ceiling = giveUpAfter(seconds * MAX_TIMEOUT_FACTOR);
    const cancel = (): void => stop.abort(new ServerFailure('was told to stop'));
    signal?.addEventListener('abort', cancel);
    this.inFlight++;
    try {
      return await this.client.request(request, mcp.ResultSchema, {
        signal: stop.signal,
        timeout: LONGEST_TIMER_MS,
        onprogress: signal && (() => void quiet.refresh()),
      });
    } catch (error) {
      throw this.classify(error, stop.signal);
    } finally {
      for (const timer of [quiet, ceiling]) clearTimeout(timer);
      signal?.removeEventListener('abort', cancel);
      if (--this.inFlight === 0 && !this.usable) void this.close();
    }
  }

  /** Gives an `McpError` only if the server sent it. The SDK also throws one for an abort or close. */
  private classify(error: unknown, stop: AbortSignal): unknown {
    if (stop.aborted) return stop.reason;
    if (this.ended.signal.aborted) return asFailure(this.ended.signal.reason);
    if (error instanceof mcp.McpError) return error;
    const failure = asFailure(error);
    // "Too large" and "too many" refuse one request, and leave the session usable.
    if (failure.facts.status !== 413 && failure.facts.status !== 429) this.usable = false;
    return failure;
  }

  /** Marks the connection unusable if a ping gets no answer. An error counts as an answer. */
  private async ping(): Promise<ServerFailure | undefined> {
    if (this.ended.signal.aborted) return undefined;
    const seconds = Math.min(PING_SECONDS, this.endpoint.server.start_seconds);
    const answer = await this.request({ method: 'ping' }, seconds).catch((error: unknown) => error);
    if (!(answer instanceof ServerFailure)) return undefined;
    this.usable = false;
    if (this.inFlight === 0) void this.close();
    // The ping's own failure may say "refused", which would be false of the calls in flight.
    return new ServerFailure('closed the connection');
  }

  private tooSlow(): ServerFailure {
    return new ServerFailure(`was not ready in ${this.endpoint.server.start_seconds} s`, {
      detail: this.transport instanceof StdioTransport ? this.transport.stderrTail : undefined,
      remedy: 'Check that it speaks MCP there. If it is only slow, raise start_seconds.',
    });
  }
}
