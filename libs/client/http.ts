import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { z } from 'zod';
import {
  errorCode,
  errorMessage,
  onAbort,
  oneLine,
  parseJson,
  parseJsonOrThrow,
  parseRetryAfter,
  randomId,
} from '#base';
import {
  type Abortable,
  type Bytes,
  type CreateOptions,
  ErrandError,
  ErrorBody,
  type EventsOptions,
  FEED_START_HEADER,
  type FeedEvent,
  type FeedOptions,
  isFinalEvent,
  Job,
  JobEvent,
  type ListOptions,
  listSchema,
  paginate,
  parseTraceparent,
} from '#protocol';
import { checkHeader, invalidOption, type Settings } from './options.js';
import { Backoff, hadNoEffect } from './retry.js';
import { within } from './signals.js';

export interface Call extends Abortable {
  method?: 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | undefined>;
  headers?: Record<string, string>;
  json?: object;
  bytes?: Bytes;
  /** The time that the server may rightly take before it answers. */
  extraSeconds?: number;
  /** Doing it twice could do harm, so it is sent again only if it surely had no effect. */
  once?: boolean;
}

/** zod reports these for a status, code or type that only a newer server knows. */
const NOVELTIES = new Set(['invalid_value', 'invalid_union']);

/** A URL drops `.` and `..` even when they are escaped, and would then name another route. */
export function segment(what: string, name: unknown): string {
  if (typeof name !== 'string')
    throw invalidOption(`${what} must be a string, not ${typeof name}.`);
  if (name.isWellFormed() && !/^\.{0,2}$/.test(name)) return encodeURIComponent(name);
  throw invalidOption(`${JSON.stringify(name)} is not a valid name.`);
}

/** With these, a request has one effect however often it is sent. The default is a random key. */
export function creationHeaders(options: CreateOptions): Record<string, string> {
  const { idempotencyKey = randomId(32) } = options;
  const traceparent = parseTraceparent(options.traceparent);
  return {
    'Idempotency-Key': checkHeader('The idempotency key', idempotencyKey),
    ...(traceparent && { traceparent }),
  };
}

export class Http {
  private readonly settings: Omit<Settings, 'key'>;
  /** This field is private at run time too, so that logging a client does not show the key. */
  readonly #key: string | null;

  constructor({ key, ...settings }: Settings) {
    this.settings = settings;
    this.#key = key;
  }

  async json<T>(schema: z.ZodType<T>, call: Call): Promise<T> {
    return readTolerantly(schema, this.parse(new TextDecoder().decode(await this.bytes(call))));
  }

  private parse(json: string): unknown {
    try {
      return this.settings.exactIntegers ? parseJsonOrThrow(json) : JSON.parse(json);
    } catch {
      return undefined;
    }
  }

  async bytes(call: Call): Promise<Uint8Array> {
    const isStream = typeof call.bytes === 'object' && Symbol.asyncIterator in call.bytes;
    if (isStream) return joinChunks(this.tryOnce(call));
    const backoff = new Backoff(this.settings, call.signal, call.once ? hadNoEffect : undefined);
    for (;;) {
      try {
        return await joinChunks(this.tryOnce(call));
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  list<T>(
    item: z.ZodType<T>,
    path: string,
    options: ListOptions,
    filter: Call['query'] = {},
  ): AsyncGenerator<T, void> {
    const schema = listSchema(item);
    const { signal } = options;
    return paginate(
      (page) => this.json(schema, { path, query: { ...filter, ...page }, signal }),
      options,
    );
  }

  /** Each event once and in order, to the final one, over as many connections as that takes. */
  async *events(path: string, options: EventsOptions): AsyncGenerator<JobEvent, void> {
    const { after = 0, follow = true, signal } = options;
    const backoff = new Backoff(this.settings, signal);
    const broken = (why: string): Error => connectionFailed(this.settings.url, why);
    let last = after;
    for (;;) {
      let hasFinal = false;
      // Servers from before `follow` refuse a query that names it.
      const query = { after: last, follow: follow ? undefined : 'false' };
      try {
        for await (const message of this.readStream({ path, query, signal }, backoff)) {
          if (message instanceof Response) {
            hasFinal = message.status === 204;
            continue;
          }
          const event = readTolerantly(JobEvent, this.parse(message.data));
          if (event.id <= last) continue;
          if (event.id !== last + 1) throw broken(`event ${last + 1} is missing`);
          last = event.id;
          backoff.reset();
          signal?.throwIfAborted();
          yield event;
          if (isFinalEvent(event.type)) return;
        }
        if (hasFinal || !follow) return;
        throw broken('the stream ended before the job');
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  async *feed(path: string, { after, signal }: FeedOptions): AsyncGenerator<FeedEvent, void> {
    const backoff = new Backoff(this.settings, signal);
    let last = after;
    for (;;) {
      try {
        for await (const message of this.readStream(
          { path, query: { after: last }, signal },
          backoff,
        )) {
          signal?.throwIfAborted();
          if (message instanceof Response) {
            if (last !== undefined) continue;
            last = message.headers.get(FEED_START_HEADER) ?? undefined;
            if (last === undefined) throw notErrand(`no header ${FEED_START_HEADER}`);
            yield { id: last, type: 'ready' };
            continue;
          }
          const { id = '', event: type, data } = message;
          last = id || last;
          backoff.reset();
          if (type === 'reset') yield { id, type };
          if (type === 'job') yield { id, type, job: readTolerantly(Job, this.parse(data)) };
        }
        throw connectionFailed(this.settings.url, 'the stream ended');
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  /** The response of one request, and then its server-sent events. A heartbeat resets the backoff. */
  private async *readStream(
    call: Call,
    backoff: Backoff,
  ): AsyncGenerator<Response | EventSourceMessage, void> {
    const arrived: (Response | EventSourceMessage)[] = [];
    const decoder = new TextDecoder();
    const parser = createParser({
      onEvent: (message) => arrived.push(message),
      onComment: () => backoff.reset(),
    });
    const chunks = this.tryOnce(call, (response) => {
      const isStream = response.headers.get('Content-Type')?.startsWith('text/event-stream');
      if (response.status !== 204 && !isStream) throw notErrand('not an event stream');
      arrived.push(response);
    });
    for await (const chunk of chunks) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      yield* arrived.splice(0);
    }
    yield* arrived;
  }

  /** The body of one request. Only the server's silence is timed, never a slow reader. */
  async *tryOnce(
    call: Call,
    onAccepted?: (response: Response) => void,
  ): AsyncGenerator<Uint8Array, void> {
    const { url, timeoutSeconds, fetch } = this.settings;
    const connection = new AbortController();
    const request = this.buildRequest(call, connection.signal);
    const inTime = <T>(work: Promise<T>, seconds = timeoutSeconds): Promise<T> =>
      within(seconds, work, () => connection.abort(new Error(`silent for ${seconds} s`))).catch(
        (error: unknown) => {
          call.signal?.throwIfAborted();
          throw connectionFailed(url, error);
        },
      );
    const unlink = onAbort(call.signal, () => connection.abort());
    try {
      const response = await inTime(fetch(...request), timeoutSeconds + (call.extraSeconds ?? 0));
      if (!response.ok) throw readRefusal(response, await inTime(response.text()));
      onAccepted?.(response);
      const reader: ReadableStreamDefaultReader<Uint8Array> | undefined =
        response.body?.getReader();
      if (!reader) return;
      for (let read = await inTime(reader.read()); !read.done; read = await inTime(reader.read())) {
        yield read.value;
      }
    } finally {
      unlink();
      connection.abort();
    }
  }

  private buildRequest(call: Call, signal: AbortSignal): [URL, RequestInit] {
    const url = new URL(this.settings.url + call.path);
    const query: Call['query'] = { key: this.settings.forKey, ...call.query };
    for (const [name, value] of Object.entries(query)) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = {
      ...(this.#key !== null && { Authorization: `Bearer ${this.#key}` }),
      ...(call.json && { 'Content-Type': 'application/json' }),
      ...call.headers,
    };
    const body = call.json ? JSON.stringify(call.json) : call.bytes;
    // A followed redirect turns a POST into a GET. And unless one is an error, fetch keeps a copy
    // of all that it uploads.
    const redirect = call.bytes === undefined ? 'manual' : 'error';
    const init: RequestInit = { method: call.method, headers, signal, redirect, window: null };
    // A browser's types lack these two forms, since only Node can upload from an iterable.
    return [url, Object.assign(init, { body, duplex: 'half' })];
  }
}

async function joinChunks(chunks: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  for await (const chunk of chunks) parts.push(chunk);
  // The first release gave a Buffer, and programs may rely on its `toString`.
  if (typeof Buffer === 'function') return Buffer.concat(parts);
  const whole = new Uint8Array(parts.reduce((size, part) => size + part.length, 0));
  let at = 0;
  for (const part of parts) {
    whole.set(part, at);
    at += part.length;
  }
  return whole;
}

function connectionFailed(url: string, error: unknown): ErrandError {
  const cause = (error instanceof Object && 'cause' in error && error.cause) || error;
  const why = errorMessage(cause) || errorCode(cause);
  const message = `The connection to ${url} failed: ${why}.`;
  return new ErrandError('connection_failed', message, { cause });
}

function readRefusal({ status, headers }: Response, body: string): ErrandError {
  const details = { status, retryAfterSeconds: parseRetryAfter(headers.get('Retry-After')) };
  const error = ErrorBody.safeParse(parseJson(body)).data?.error;
  if (error) return new ErrandError(error.code, error.message, { ...details, param: error.param });
  const location = headers.get('Location');
  const said = location ? `it redirects to ${location}` : oneLine(body, 200) || 'no reason given';
  return new ErrandError('bad_response', `The server answered ${status}: ${said}`, details);
}

/** Checks the shape of an answer, and keeps whatever a newer server has added to it. */
function readTolerantly<T>(schema: z.ZodType<T>, value: unknown): T {
  const misfit = schema.safeParse(value).error?.issues.find(({ code }) => !NOVELTIES.has(code));
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- checked above, but for novelties
  if (!misfit) return value as T;
  const why = value === undefined ? 'not JSON' : `${misfit.path.join('.')}: ${misfit.message}`;
  throw notErrand(why);
}

function notErrand(why: string): ErrandError {
  return new ErrandError('bad_response', `The answer is not errand's (${why}). Check the URL.`);
}
