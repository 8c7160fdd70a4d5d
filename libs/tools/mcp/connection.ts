import {
  type Client,
  isSpecType,
  ProtocolError,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  type Transport,
} from '@modelcontextprotocol/client';
import { z } from 'zod';
import { shorten, unlessAborted } from '#base';
import type { JsonObject } from '#protocol';
import { asFailure, ServerFailure, withoutSecrets } from './failure.js';
import { type Dialect, shakeHands } from './handshake.js';
import { type ToolList, listTools } from './listing.js';
import { readResources, RESOURCE_TOOL } from './resources.js';
import { notStarted, startProcess, StdioTransport } from './stdio.js';
import { LONGEST_TIMER_MS, type Observer } from './transport.js';
import type { Endpoint } from './types.js';

/** Progress extends a call to at most so many times its timeout. */
const MAX_TIMEOUT_FACTOR = 10;
const PING_SECONDS = 10;
const SUBSCRIBE_MS = 3000;
/** Many servers say that their list is stale at once, which would cost every step a request. */
const MIN_FRESH_MS = 10_000;
const MAX_LOG_CHARS = 2000;
const NEEDS_INPUT = 'It asks the client for more input, which errand cannot give.';

/** errand reads results itself, more leniently than the SDK would. */
const AnyResult = z.looseObject({});

type Send = (client: Client, options: RequestOptions) => Promise<JsonObject>;

const sending =
  (method: string, params?: JsonObject): Send =>
  (client, options) =>
    client.request({ method, params }, AnyResult, options);

/** The stateless revision has no ping. */
const sendPing: Send = (client, options) =>
  sending(client.getProtocolEra() === 'modern' ? 'server/discover' : 'ping')(client, options);

/** One session with a server. Whatever goes wrong with the server is a `ServerFailure`. */
export class Connection {
  listing: ToolList = { tools: [], warnings: [] };
  /** Whether it takes new requests. If not, it closes once the requests in flight have ended. */
  usable = true;
  private readonly ended = new AbortController();
  private client: Client | undefined;
  private transport: Transport | undefined;
  private process: StdioTransport | undefined;
  private closing: Promise<void> | undefined;
  private inFlight = 0;
  private changes = 0;
  private listedChanges = 0;
  private subscribed = false;
  private freshUntil = Infinity;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly onClosed: () => void,
  ) {}

  /** The server has said that its tools are no longer those of `listing`, or may not be by now. */
  get stale(): boolean {
    const hasExpired = !this.subscribed && performance.now() > this.freshUntil;
    return hasExpired || this.changes > this.listedChanges;
  }

  private get isStateless(): boolean {
    return this.client?.getProtocolEra() === 'modern';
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
    const deadline = performance.now() + this.endpoint.server.start_seconds * 1000;
    const offers = this.client?.getServerCapabilities();
    if (this.isStateless && offers?.tools?.listChanged && !this.subscribed) await this.subscribe();
    const { changes } = this;
    const listing = await listTools(async (cursor) => {
      const seconds = Math.ceil(deadline - performance.now()) / 1000;
      try {
        const page = await this.request(sending('tools/list', { cursor }), seconds);
        const freshMs = Math.max(Number(page.ttlMs) || 0, MIN_FRESH_MS);
        if (this.isStateless) this.freshUntil = performance.now() + freshMs;
        return page;
      } catch (error) {
        if (offers?.tools || !this.usable) throw error;
        // Some servers have tools and do not say so; this one has none.
        return { tools: [] };
      }
    });
    if (offers?.resources) listing.tools.push(RESOURCE_TOOL);
    this.listing = { ...listing, instructions: this.client?.getInstructions() };
    this.listedChanges = changes;
  }

  call(
    name: string,
    input: JsonObject,
    signal: AbortSignal,
    traceparent?: string,
  ): Promise<JsonObject> {
    const params = { name, arguments: input, ...(traceparent && { _meta: { traceparent } }) };
    const { inputSchema } = this.listing.tools.find((tool) => tool.name === name) ?? {};
    const toolDefinition = { name, inputSchema };
    if (!this.isStateless || !isSpecType.Tool(toolDefinition)) {
      return this.ask(sending('tools/call', params), signal);
    }
    // Only this method sends the arguments that the schema marks as headers too.
    return this.ask(
      (client, options) => client.callTool(params, { ...options, toolDefinition }),
      signal,
    );
  }

  readResources(input: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    return readResources(input, (method, params) => this.ask(sending(method, params), signal));
  }

  close(cause: unknown = new ServerFailure('was disconnected')): Promise<void> {
    this.usable = false;
    this.ended.abort(cause);
    const stops = (): unknown[] => [this.transport?.close(), this.process?.stop()];
    this.closing ??= Promise.allSettled(stops()).then(this.onClosed);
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
    let dialects: Dialect[];
    const dialect = (stateless: boolean, create: () => Transport): Dialect => ({
      stateless,
      openTransport: async () => {
        await this.transport?.close();
        this.ended.signal.throwIfAborted();
        return (this.transport = create());
      },
    });
    if ('command' in server) {
      const child = await startProcess(server, this.endpoint).catch((error: unknown) => {
        throw notStarted(error);
      });
      const stdio = (this.process = new StdioTransport(child, observer));
      if (!this.usable) return stdio.stop();
      dialects = [dialect(false, () => stdio), dialect(true, () => stdio)];
    } else {
      const { httpTransport } = await import('./http.js');
      const streamable = (): Transport => httpTransport(server, false, observer);
      const sse = (): Transport => httpTransport(server, true, observer);
      dialects = [dialect(false, streamable), dialect(true, streamable), dialect(false, sse)];
    }
    this.client = await shakeHands(dialects, () => (this.changes += 1));
    // This skips the SDK's check of a stateless server's list, which one odd tool would fail.
    this.client.acceptResultType('tools/list', 'complete');
  }

  /** A stateless server tells of changes only on request. If it does not, its list expires. */
  private async subscribe(): Promise<void> {
    const subscription = await this.client
      ?.listen({ toolsListChanged: true }, { timeout: SUBSCRIBE_MS })
      .catch(() => undefined);
    this.subscribed = subscription?.honoredFilter.toolsListChanged === true;
    void subscription?.closed.then(() => (this.subscribed = false));
  }

  /** A job's request. An error that the server gives in place of a result is a failed result. */
  private async ask(send: Send, signal: AbortSignal): Promise<JsonObject> {
    try {
      return await this.request(send, this.endpoint.server.timeout_seconds, signal);
    } catch (error) {
      if (error instanceof ServerFailure) throw error;
      const text =
        error instanceof ProtocolError ? `MCP error ${error.code}: ${error.message}` : NEEDS_INPUT;
      return { isError: true, content: [{ type: 'text', text }] };
    }
  }

  /** Only a job's call has a `signal`, and only then does progress extend the time limit. */
  private async request(send: Send, seconds: number, signal?: AbortSignal): Promise<JsonObject> {
    const { client } = this;
    if (!client || signal?.aborted) throw new ServerFailure('was told to stop');
    const stop = new AbortController();
    const giveUpAfter = (limit: number): NodeJS.Timeout =>
      setTimeout(() => {
        stop.abort(new ServerFailure(`gave no answer in ${Number(limit.toPrecision(3))} s`));
        if (send !== sendPing) void this.ping();
      }, limit * 1000);
    const quiet = giveUpAfter(seconds);
    const ceiling = giveUpAfter(seconds * MAX_TIMEOUT_FACTOR);
    const cancel = (): void => stop.abort(new ServerFailure('was told to stop'));
    signal?.addEventListener('abort', cancel);
    this.inFlight++;
    try {
      return await send(client, {
        signal: stop.signal,
        timeout: LONGEST_TIMER_MS,
        onprogress: signal && (() => void quiet.refresh()),
      });
    } catch (error) {
      const failure = this.classify(error, stop.signal);
      if (signal && failure instanceof ServerFailure && failure.facts.status === 400) {
        // A server that refuses even a ping has lost the session, whatever its words.
        failure.facts.expired ||= (await this.ping()) !== undefined;
      }
      throw failure;
    } finally {
      for (const timer of [quiet, ceiling]) clearTimeout(timer);
      signal?.removeEventListener('abort', cancel);
      if (--this.inFlight === 0 && !this.usable) void this.close();
    }
  }

  /** Gives a `ServerFailure`, unless the server answered with an error or asked for input. */
  private classify(error: unknown, stop: AbortSignal): unknown {
    if (stop.aborted) return stop.reason;
    if (this.ended.signal.aborted) return asFailure(this.ended.signal.reason);
    if (error instanceof ProtocolError) return error;
    if (error instanceof SdkError && error.code === SdkErrorCode.CapabilityNotSupported)
      return error;
    const failure = asFailure(error);
    // "Too large" and "too many" refuse one request, and leave the session usable.
    if (failure.facts.status !== 413 && failure.facts.status !== 429) this.usable = false;
    return failure;
  }

  /** Marks the connection unusable if a ping gets no answer. An error counts as an answer. */
  private async ping(): Promise<ServerFailure | undefined> {
    if (this.ended.signal.aborted) return undefined;
    const seconds = Math.min(PING_SECONDS, this.endpoint.server.start_seconds);
    const answer = await this.request(sendPing, seconds).catch((error: unknown) => error);
    if (!(answer instanceof ServerFailure)) return undefined;
    this.usable = false;
    if (this.inFlight === 0) void this.close();
    // The ping's own failure may say "refused", which would be false of the calls in flight.
    return new ServerFailure('closed the connection');
  }

  private tooSlow(): ServerFailure {
    return new ServerFailure(`was not ready in ${this.endpoint.server.start_seconds} s`, {
      detail: this.process?.stderrTail,
      remedy: 'Check that it speaks MCP there. If it is only slow, raise start_seconds.',
    });
  }
}
