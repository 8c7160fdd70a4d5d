// The page's one way to the server. It signs each request, and learns from each answer.
import { signal } from '@preact/signals';
import { z } from 'zod';
import { Client } from '#client';
import { LOGIN_HEADER } from '#protocol';
import { storedSignal } from './stored.js';

const ROOT = new URL('.', location.href).href;
const GATEWAY_FAILURES = new Set([502, 504]);

/** The half of a login that the page holds. The other half is a cookie that it cannot read. */
export const proof = storedSignal('proof', z.string(), '');

/** False from a request that did not reach errand until the next one that does. */
export const isConnected = signal(true);

/** `fetch`, signed in. Give it a path with no leading slash, such as `api/audio/start`. */
export async function apiFetch(url: RequestInfo | URL, init: RequestInit = {}): Promise<Response> {
  const sent = proof.peek();
  const headers = new Headers(init.headers);
  if (sent) headers.set(LOGIN_HEADER, sent);
  try {
    // Through the cache, a browser makes a second tab's request wait for the first tab's stream.
    const response = await fetch(url, { ...init, headers, cache: 'no-store' });
    isConnected.value = !GATEWAY_FAILURES.has(response.status);
    if (response.status === 401 && proof.peek() === sent) proof.value = '';
    return response;
  } catch (error) {
    if (!init.signal?.aborted) isConnected.value = false;
    throw error;
  }
}

const OPTIONS = { url: ROOT, key: null, fetch: apiFetch, exactIntegers: true };

/** The signed-in key's own things. A request is tried for a while, and then its error is shown. */
export const client = new Client({ ...OPTIONS, retrySeconds: 15 });

/** For streams, which go on trying for as long as the page is open. */
export const patientClient = new Client({ ...OPTIONS, retrySeconds: 7 * 86_400 });

/** The address of a route, for showing to the user. */
export function apiUrl(path: string): string {
  return new URL(path, ROOT).href;
}
