import type { Readable } from 'node:stream';
import OpenAI from 'openai';
import { Agent, interceptors, request } from 'undici';
import { parseJson, unlessAborted, withTimeout } from '#base';

const MAX_ERROR_BODY_CHARS = 64 * 1024;
const MAX_JSON_CHARS = 16 * 1024 * 1024;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const MAX_REDIRECTS = 5;

/** A response's body stays a Node stream: fetch's web streams cost more than the rest of a call. */
const bodies = new WeakMap<Response, Readable>();

export interface Client {
  openai: OpenAI;
  /** `path` is relative to the URL. The time limit covers the body too. */
  getJson(path: string, limitMs: number, signal?: AbortSignal): Promise<unknown>;
  close(): Promise<void>;
}

/** Makes a client with no timers and no retries of its own that ignores the `OPENAI_*` variables. */
export function createClient(url: string, key: string | undefined): Client {
  // Node's own fetch gives up after 300 s, which a slow local model can need for its first token.
  const agent = new Agent({ headersTimeout: 0, bodyTimeout: 0 });
  const dispatcher = agent.compose(interceptors.redirect({ maxRedirections: MAX_REDIRECTS }));

  async function send(input: string | URL | Request, init?: RequestInit): Promise<Response> {
    const { method = 'GET', body: sent, signal } = init ?? {};
    const answer = await request(input instanceof Request ? input.url : input, {
      dispatcher,
      method,
      signal,
      headers: init?.headers instanceof Headers ? init.headers : new Headers(init?.headers),
      body:
        sent instanceof ArrayBuffer ? Buffer.from(sent) : typeof sent === 'string' ? sent : null,
    });
    const response = new Response(null, {
      status: answer.statusCode,
      headers: ['content-type', 'retry-after'].map((name) => [
        name,
        String(answer.headers[name] ?? ''),
      ]),
    });
    // An abort destroys the body, which nobody may be reading by then.
    answer.body.on('error', () => undefined);
    bodies.set(response, answer.body);
    if (response.ok) return response;
    const body = await readText(response);
    // The key is masked here, because shortening the message later could leave half of it.
    const error = key ? body.replaceAll(key, '[model key]') : body;
    // The SDK keeps only a body's `error` field, and many servers have none.
    return Response.json({ error }, { status: response.status, headers: response.headers });
  }

  const openai = new OpenAI({
    baseURL: url,
    apiKey: key ?? 'none',
    organization: null,
    project: null,
    defaultHeaders: key === undefined ? { Authorization: null } : {},
    maxRetries: 0,
    timeout: LONGEST_TIMER_MS,
    logLevel: 'off',
    fetch: send,
  });

  function getJson(path: string, limitMs: number, signal?: AbortSignal): Promise<unknown> {
    const { href } = new URL(path, url.replace(/\/*$/, '/'));
    const get = async (limited: AbortSignal): Promise<unknown> => {
      const response = await openai.get(href, { signal: limited }).asResponse();
      return parseJson(await readText(response, MAX_JSON_CHARS));
    };
    const late = new Error(`no answer in ${limitMs / 1000} s`);
    // The SDK replaces an abort's reason with an error of its own.
    return withTimeout(signal, limitMs, (limited) => unlessAborted(get(limited), limited), late);
  }

  return { openai, getJson, close: () => agent.destroy() };
}

export async function* streamText(response: Response): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  const body: AsyncIterable<Uint8Array> | undefined = bodies.get(response);
  for await (const bytes of body ?? []) yield decoder.decode(bytes, { stream: true });
}

/** Reads a body, and cuts it off at `maxChars`. */
export async function readText(
  response: Response,
  maxChars = MAX_ERROR_BODY_CHARS,
): Promise<string> {
  const { default: getStream, MaxBufferError } = await import('get-stream');
  return getStream(streamText(response), { maxBuffer: maxChars }).catch((error: unknown) => {
    if (error instanceof MaxBufferError && 'bufferedData' in error)
      return String(error.bufferedData);
    throw error;
  });
}
