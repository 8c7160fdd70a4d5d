import type { Dispatcher, Response } from 'undici';
import { unlessAborted } from '#base';
import { resolveAllowed, CONNECT_MS, type Network, type Route } from './allow-list.js';

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** Only these headers follow a redirect to another origin, since any other may be a credential. */
const SHARED_ACROSS_ORIGINS = new Set(['accept', 'accept-language', 'content-type', 'user-agent']);

interface GuardedRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
  /** With `manual`, a redirect is the response. */
  redirect?: 'follow' | 'manual';
  /** The deadline, also for the body. */
  signal: AbortSignal;
}

/**
 * `fetch`, for hosts that the network allows. Each redirect is checked too. The caller reads or
 * cancels the body, which frees the connection.
 */
export async function guardedFetch(
  network: Network,
  address: string | URL,
  first: GuardedRequest,
): Promise<Response> {
  let url = new URL(address);
  let request = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const route = await unlessAborted(resolveAllowed(network, url), request.signal);
    const response = await fetchOnce(url, request, route);
    const location = response.headers.get('location');
    if (request.redirect === 'manual' || !REDIRECTS.has(response.status) || location === null) {
      return response;
    }
    await response.body?.cancel();
    // Header values arrive as Latin-1, and servers send unescaped paths as UTF-8.
    const next = new URL(Buffer.from(location, 'latin1').toString(), url);
    request = redirected(request, response.status, next.origin === url.origin);
    url = next;
  }
  throw new Error(`more than ${MAX_REDIRECTS} redirects`);
}

/** One request to a server that the operator named, wherever it is. No redirect is followed. */
export function fetchUnguarded(url: URL, request: GuardedRequest): Promise<Response> {
  return fetchOnce(url, request);
}

async function fetchOnce(url: URL, request: GuardedRequest, route?: Route): Promise<Response> {
  const { default: undici } = await import('undici');
  const headers = new undici.Headers(request.headers);
  // fetch refuses a URL with credentials, which other clients send as a header.
  const bare = Object.assign(new URL(url), { username: '', password: '' });
  if (bare.href !== url.href && !headers.has('authorization')) {
    const credentials = decodeURIComponent(`${url.username}:${url.password}`);
    headers.set('authorization', `Basic ${Buffer.from(credentials).toString('base64')}`);
  }
  const dispatcher = await dispatcherFor(route);
  try {
    return await undici.fetch(bare, { ...request, headers, redirect: 'manual', dispatcher });
  } finally {
    dispatcher.close().catch(() => undefined);
  }
}

/** Each request gets its own, so no connection is ever used under another network's list. */
async function dispatcherFor(route: Route | undefined): Promise<Dispatcher> {
  const { createAgent, createProxyAgent } = await import('#base/dispatcher');
  if (!route) return createAgent();
  if ('proxy' in route) return createProxyAgent(route.proxy);
  const { default: undici } = await import('undici');
  return new undici.Agent({ pipelining: 0, connect: { ...route.direct, timeout: CONNECT_MS } });
}

function redirected(request: GuardedRequest, status: number, sameOrigin: boolean): GuardedRequest {
  const method = request.method?.toUpperCase();
  const becomesGet = status === 303 ? method !== 'HEAD' : status < 303 && method === 'POST';
  const kept = Object.entries(request.headers ?? {}).filter(([header]) => {
    const name = header.toLowerCase();
    if (becomesGet && name.startsWith('content-')) return false;
    return sameOrigin || SHARED_ACROSS_ORIGINS.has(name);
  });
  const headers = Object.fromEntries(kept);
  return { ...request, headers, ...(becomesGet && { method: 'GET', body: undefined }) };
}
