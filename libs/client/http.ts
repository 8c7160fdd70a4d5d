import { buffer } from 'node:stream/consumers';
import type { z } from 'zod';
import { codeOf, messageOf, oneLine, parseJson } from '#base';
import { ErrorBody, listSchema } from '#protocol';
import { ErrandError } from './errors.js';
import { type Abortable, invalidOption, type Settings } from './options.js';
import { Backoff, hadNoEffect, parseRetryAfter } from './retry.js';
import { onAbort, within } from './signals.js';
import { readTolerantly } from './tolerant.js';

export type Bytes = string | Uint8Array | Blob | AsyncIterable<Uint8Array>;

export interface Call extends Abortable {
  method?: 'POST' | 'PUT' | 'DELETE';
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

export interface ListOptions extends Abortable {
  /** At most this many items. Default: all, fetched a page at a time. */
  limit?: number;
}

const PAGE_SIZE = 100;

/** A URL drops `.` and `..` even when they are escaped, and would then name another route. */
export function segment(name: string): string {
  if (name.isWellFormed() && !/^\.{0,2}$/.test(name)) return encodeURIComponent(name);
  throw invalidOption(`${JSON.stringify(name)} is not a valid name.`);
}

export class Http {
  readonly settings: Omit<Settings, 'key'>;
  /** Truly private, so that a client that is logged does not show it. */
  readonly #key: string;

  constructor({ key, ...settings }: Settings) {
    this.settings = settings;
    this.#key = key;
  }

  async json<T>(schema: z.ZodType<T>, call: Call): Promise<T> {
    return readTolerantly(schema, new TextDecoder().decode(await this.bytes(call)));
  }

  async bytes(call: Call): Promise<Uint8Array> {
    const spent = typeof call.bytes === 'object' && Symbol.asyncIterator in call.bytes;
    if (spent) return buffer(this.tryOnce(call));
    const backoff = new Backoff(this.settings, call.signal, call.once ? hadNoEffect : undefined);
    for (;;) {
      try {
        return await buffer(this.tryOnce(call));
      } catch (error) {
        await backoff.after(error);
      }
    }
  }

  async *list<T>(
    item: z.ZodType<T>,
    path: string,
    { limit = Infinity, signal }: ListOptions,
    filter: Call['query'] = {},
  ): AsyncGenerator<T, void> {
    const schema = listSchema(item);
    let after: string | undefined;
    for (let left = limit; left > 0;) {
      const query = { ...filter, limit: Math.min(left, PAGE_SIZE), after };
      const page = await this.json(schema, { path, query, signal });
      yield* page.data;
      if (!page.has_more || page.last_id === null || page.last_id === after) return;
      left -= page.data.length;
      after = page.last_id;
    }
  }

  /** The body of one request. Only the server's silence is timed, never a slow reader. */
  async *tryOnce(
    call: Call,
    onAccepted?: (response: Response) => void,
  ): AsyncGenerator<Uint8Array, void> {
    const { url, timeoutSeconds } = this.settings;
    const connection = new AbortController();
    const request = this.requestOf(call, connection.signal);
    const hear = <T>(work: Promise<T>, seconds = timeoutSeconds): Promise<T> =>
      within(seconds, work, () => connection.abort(new Error(`silent for ${seconds} s`))).catch(
        (error: unknown) => {
          call.signal?.throwIfAborted();
          throw connectionFailed(url, error);
        },
      );
    const unlink = onAbort(call.signal, () => connection.abort());
    try {
      const response = await hear(fetch(...request), timeoutSeconds + (call.extraSeconds ?? 0));
      if (!response.ok) throw refusalOf(response, await hear(response.text()));
      onAccepted?.(response);
      const reader: ReadableStreamDefaultReader<Uint8Array> | undefined =
        response.body?.getReader();
      if (!reader) return;
      for (let read = await hear(reader.read()); !read.done; read = await hear(reader.read())) {
        yield read.value;
      }
    } finally {
      unlink();
      connection.abort();
    }
  }

  private requestOf(call: Call, signal: AbortSignal): [URL, RequestInit] {
    const url = new URL(this.settings.url + call.path);
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined) url.searchParams.set(name, String(value));
    }
    const headers = {
      Authorization: `Bearer ${this.#key}`,
      ...(call.json && { 'Content-Type': 'application/json' }),
      ...call.headers,
    };
    const body = call.json ? JSON.stringify(call.json) : call.bytes;
    // A followed redirect turns a POST into a GET. And unless one is an error, fetch keeps a copy
    // of all that it uploads.
    const redirect = call.bytes === undefined ? 'manual' : 'error';
    return [
      url,
      { method: call.method, headers, body, signal, redirect, window: null, duplex: 'half' },
    ];
  }
}

export function connectionFailed(url: string, error: unknown): ErrandError {
  const cause = (error instanceof Object && 'cause' in error && error.cause) || error;
  const why = messageOf(cause) || codeOf(cause);
  return new ErrandError('connection_failed', `The connection to ${url} failed: ${why}.`, {
    cause,
  });
}

function refusalOf({ status, headers }: Response, body: string): ErrandError {
  const details = { status, retryAfterSeconds: parseRetryAfter(headers.get('Retry-After')) };
  const error = ErrorBody.safeParse(parseJson(body)).data?.error;
  if (error) return new ErrandError(error.code, error.message, { ...details, param: error.param });
  const location = headers.get('Location');
  const said = location ? `it redirects to ${location}` : oneLine(body, 200) || 'no reason given';
  return new ErrandError('bad_response', `The server answered ${status}: ${said}`, details);
}
