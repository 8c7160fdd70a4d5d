// A browser sends a cookie to every port of its host, and other servers there must gain nothing by
// that. So the cookie is half of a login. The page holds the other half, and sends it in a header.
import { createHash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { parse } from 'cookie';
import type { Response } from 'express';
import { isFromOtherOrigin, publicOrigin } from '#base/http';
import { LOGIN_HEADER, Refusal } from '#protocol';
import { type Halves, TERMS } from './logins.js';

const PREFIX = 'errand_login_';

/** Gives undefined for a request that does not claim to be signed in. */
export function readLogin(headers: IncomingHttpHeaders, publicUrl?: string): Halves | undefined {
  const proof = headers[LOGIN_HEADER.toLowerCase()];
  if (typeof proof !== 'string') return undefined;
  requireOwnPage(headers, publicUrl);
  const cookies = Object.entries(parse(headers.cookie ?? '')).flatMap(([name, value]) =>
    name.startsWith(PREFIX) && value ? value : [],
  );
  return { proof, cookies };
}

export function requireOwnPage(headers: IncomingHttpHeaders, publicUrl?: string): void {
  if (!isFromOtherOrigin(headers, publicUrl)) return;
  const advice = 'If a proxy is in front of errand, set ERRAND_PUBLIC_URL.';
  throw new Refusal('unauthorized', `A login works only on errand's own pages. ${advice}`);
}

/**
 * Sets the cookie, or with no value removes it. It is named after the page that asks, so two errands
 * on one host each keep theirs, and a new login replaces the one before.
 */
export function setLoginCookie(response: Response, value?: string, publicUrl?: string): void {
  const { headers } = response.req;
  const page = `${headers.host} ${headers.referer?.replace(/\?.*/, '') ?? ''}`;
  const name = PREFIX + createHash('sha256').update(page).digest('hex').slice(0, 8);
  const secure = (headers.origin ?? publicUrl ?? publicOrigin(headers)).startsWith('https:');
  const maxAge = value === undefined ? 0 : TERMS.login.seconds * 1000;
  response.cookie(name, value ?? '', { httpOnly: true, sameSite: 'strict', secure, maxAge });
}
