import { z } from 'zod';
import { Client } from '#client';

interface SignedIn {
  status: number;
  setCookie: string | null;
  /** What a page sends from then on. */
  headers: { Cookie: string; 'Errand-Login': string };
}

/** Signs in as the console does, without a browser. */
export async function signIn(
  url: string,
  body: object,
  headers?: Record<string, string>,
): Promise<SignedIn> {
  const response = await fetch(`${url}/v1/login`, {
    method: 'POST',
    body: JSON.stringify(body),
    headers,
  });
  const { proof } = z.object({ proof: z.string().default('') }).parse(await response.json());
  const setCookie = response.headers.get('set-cookie');
  const [Cookie = ''] = setCookie?.split(';') ?? [];
  return { status: response.status, setCookie, headers: { Cookie, 'Errand-Login': proof } };
}

export function tokenOf(link: string): string {
  return link.trim().replace(/.*token=/, '');
}

/** Signs in by a link, and gives the SDK's client as the console has it. */
export async function openPage(
  url: string,
  link: string,
): Promise<Client & Pick<SignedIn, 'headers'>> {
  const { headers } = await signIn(url, { token: tokenOf(link) });
  const send: typeof fetch = (to, init) => {
    const all = new Headers([...new Headers(init?.headers), ...Object.entries(headers)]);
    return fetch(to, { ...init, headers: all });
  };
  return Object.assign(new Client({ url, key: null, fetch: send }), { headers });
}
