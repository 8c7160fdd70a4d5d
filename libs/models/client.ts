import type { Readable } from 'node:stream';
import { isDeepStrictEqual } from 'node:util';
import { type Dispatcher, FormData, interceptors, request } from 'undici';
import { ModelError } from '#agent';
import { parseJson, parseRetryAfter, stringifyJson, withTimeout } from '#base';
import { createAgent } from '#base/dispatcher';
import type { ModelApi } from '#config';
import type { JsonObject } from '#protocol';
import { buildHeaders, type Endpoint, findApi, listSecrets, locate } from './endpoint.js';
import { classifyFailure, ConnectionError, rootCause } from './failures.js';

const MAX_ERROR_CHARS = 64 * 1024;
const MAX_JSON_CHARS = 16 * 1024 * 1024;
const MAX_REDIRECTS = 5;

/** Gets JSON, or posts `body`, at a path that is relative to the provider's URL. */
export type FetchJson = (path: string, body?: JsonObject, seconds?: number) => Promise<unknown>;

/** Makes HTTP requests to one model server. It has no retries, and no time limits of its own. */
export class ModelClient {
  // Node's fetch gives up after 300 s, which a slow local model can need for its first token. Its
  // web streams also cost more than the rest of a call.
  private readonly agent = createAgent({ headersTimeout: 0, bodyTimeout: 0 });
  private readonly dispatcher = this.agent.compose(
    (dispatch) => (options, handler) => dispatch(this.keepSecretsHome(options), handler),
    interceptors.redirect({ maxRedirections: MAX_REDIRECTS }),
  );

  readonly api: ModelApi;

  constructor(private readonly endpoint: Endpoint) {
    this.api = findApi(endpoint);
  }

  reaches(other: Endpoint): boolean {
    const fields = ['url', 'key', 'api', 'headers'] as const;
    return fields.every((field) => isDeepStrictEqual(other[field], this.endpoint[field]));
  }

  /** Posts `body`, or gets if there is none. `path` is relative to the URL. A bad status throws. */
  async send(
    path: string,
    signal: AbortSignal,
    body?: JsonObject | FormData,
    traceparent?: string,
  ): Promise<Dispatcher.ResponseData> {
    const isJson = body !== undefined && !(body instanceof FormData);
    const response = await request(locate(this.endpoint, path), {
      dispatcher: this.dispatcher,
      method: body ? 'POST' : 'GET',
      headers: {
        traceparent,
        ...buildHeaders(this.endpoint, path),
        'content-type': isJson ? 'application/json' : undefined,
      },
      body: isJson ? stringifyJson(body) : body,
      signal,
    });
    // An abort destroys the body, which nobody may be reading by then.
    response.body.on('error', () => undefined);
    const { statusCode: status, headers } = response;
    if (status < 300) return response;
    const text = await readText(response.body);
    const failure = classifyFailure(`The model server answered ${status}`, status, text, {
      waitMs: readWaitMs(headers),
      // The key is masked here, because shortening the message later could leave half of it.
      shownBody: this.maskKey(text),
    });
    // Anthropic's SDK and Ollama's own API take the bare host, so people leave out the `/v1`.
    if (status === 404 && new URL(this.endpoint.url).pathname === '/') {
      failure.message += " (The provider's URL has no path. Most end in /v1.)";
    }
    throw failure;
  }

  /** Like `send`, but it reads a JSON answer. The time limit covers the reading too. */
  fetchJson(
    path: string,
    seconds: number,
    signal?: AbortSignal,
    body?: JsonObject | FormData,
  ): Promise<unknown> {
    const read = async (limited: AbortSignal): Promise<unknown> => {
      const response = await this.send(path, limited, body);
      return parseJson(await readText(response.body, MAX_JSON_CHARS));
    };
    const late = new Error(`no answer in ${seconds} s`);
    return withTimeout(signal, seconds * 1000, read, late).catch((error: unknown) => {
      signal?.throwIfAborted();
      throw this.toModelError(error);
    });
  }

  /** Gives an error that callers may see. Any that is not the server's is a failed connection. */
  toModelError(error: unknown): ModelError {
    const failed =
      error instanceof ModelError
        ? error
        : new ConnectionError(`The connection to the model server failed: ${rootCause(error)}`);
    failed.message = this.maskKey(failed.message);
    return failed;
  }

  /** After a redirect to another origin, undici drops `authorization` but no other header for a key. */
  private keepSecretsHome(options: Dispatcher.DispatchOptions): Dispatcher.DispatchOptions {
    if (String(options.origin) === new URL(this.endpoint.url).origin) return options;
    const open = buildHeaders({ url: this.endpoint.url, api: this.api });
    const type = typeof options.body === 'string' ? 'application/json' : undefined;
    return { ...options, headers: { ...open, 'content-type': type } };
  }

  /** Servers quote a wrong key back, and their messages go to callers. */
  private maskKey(text: string): string {
    const secrets = listSecrets(this.endpoint);
    return secrets.reduce((masked, secret) => masked.replaceAll(secret, '[model key]'), text);
  }

  close(): Promise<void> {
    return this.agent.destroy();
  }
}

/** OpenAI and Azure send `retry-after-ms` beside the standard header, which has only whole seconds. */
function readWaitMs(headers: Dispatcher.ResponseData['headers']): number | undefined {
  const ms = String(headers['retry-after-ms']);
  if (/^\d{1,12}(\.\d+)?$/.test(ms)) return Number(ms);
  const seconds = parseRetryAfter(String(headers['retry-after'] ?? ''));
  return seconds && seconds * 1000;
}

export async function* streamText(body: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  for await (const bytes of body) yield decoder.decode(bytes, { stream: true });
}

/** Reads a body, and cuts it off at `maxChars`. */
export async function readText(body: Readable, maxChars = MAX_ERROR_CHARS): Promise<string> {
  const { default: getStream, MaxBufferError } = await import('get-stream');
  return getStream(streamText(body), { maxBuffer: maxChars }).catch((error: unknown) => {
    if (!(error instanceof MaxBufferError && 'bufferedData' in error)) throw error;
    return String(error.bufferedData);
  });
}
