import { effect, signal } from '@preact/signals';
import { parseJson } from '#base';
import type { Client } from '#client';
import { ErrandError, ErrorBody, EVERY_KEY, hasCode, Login, type Me } from '#protocol';
import { apiFetch, client, patientClient, proof } from './api.js';
import { href, navigate, route } from './router.js';

type Auth =
  | { state: 'checking' }
  | { state: 'signed_out'; error?: unknown }
  | { state: 'signed_in'; me: Me };

const LOGIN = 'v1/login';

export const auth = signal<Auth>({ state: 'checking' });

/** Pages are drawn only after a sign-in. One that is being taken down still gets the last key. */
let lastMe: Me | undefined;

/** The signed-in key. */
export function me(): Me {
  const current = auth.value.state === 'signed_in' ? auth.value.me : lastMe;
  if (!current) throw new Error('Nobody has signed in.');
  return current;
}

/** Whether the page is served on a local folder, which has no keys, schedules, usage or patches. */
export function isLocal(): boolean {
  return me().local !== undefined;
}

/** Whether there are other keys, and this one may read their things. */
export function seesEveryKey(): boolean {
  return me().admin && !isLocal();
}

/** Whether the signed-in key may change the things of the key with this name. */
export function mayChange(owner: string): boolean {
  return owner === me().name || me().manage;
}

/** A client for the things of the key with this name, or of every key with `*`. */
export function clientFor(owner: string | null | undefined, base = client): Client {
  return !owner || owner === me().name ? base : base.forKey(owner);
}

/** The widest owner whose jobs the signed-in key may list. */
export function widestOwner(): string {
  return seesEveryKey() ? EVERY_KEY : me().name;
}

export async function signIn(secret: { key: string } | { token: string }): Promise<void> {
  // `apiFetch` would take a refusal here for the end of the login that the browser already has.
  const response = await fetch(LOGIN, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(secret),
  });
  const body = parseJson(await response.text());
  const login = Login.safeParse(body).data;
  if (!login) {
    const { code = 'bad_response', message = `HTTP ${response.status}` } =
      ErrorBody.safeParse(body).data?.error ?? {};
    throw new ErrandError(code, message, { status: response.status });
  }
  proof.value = login.proof;
}

export async function signOut(): Promise<void> {
  await apiFetch(LOGIN, { method: 'DELETE' });
  proof.value = '';
}

/** Uses the link that the page was opened with, and from then on follows the login of any tab. */
export function startAuth(): void {
  effect(() => {
    const { path, query } = route.value;
    const token = path === '/login' ? query.get('token') : null;
    if (token) void signInByLink(token);
  });
  effect(() => {
    const stop = new AbortController();
    if (linkInUse.value || proof.value) auth.value = { state: 'checking' };
    if (linkInUse.value) return undefined;
    if (proof.value) void loadMe(stop.signal);
    else auth.value = { state: 'signed_out', error: linkError };
    linkError = undefined;
    return () => stop.abort();
  });
}

const linkInUse = signal(false);
let linkError: unknown;

async function signInByLink(token: string): Promise<void> {
  linkInUse.value = true;
  navigate(href('/'), { replace: true });
  // A link that was used before does no harm to a browser that is still signed in.
  await signIn({ token }).catch((error: unknown) => (linkError = error));
  linkInUse.value = false;
}

async function loadMe(stop: AbortSignal): Promise<void> {
  try {
    lastMe = await patientClient.me({ signal: stop });
    auth.value = { state: 'signed_in', me: lastMe };
  } catch (error) {
    if (!stop.aborted && !hasCode(error, 'unauthorized'))
      auth.value = { state: 'signed_out', error };
  }
}
