import { RepoError } from './site.js';

const MAX_CHARS = 2048;
const MAX_TOKEN_CHARS = 8192;
/** What git would read as an option, a forced fetch, a destination or a pattern. */
const NOT_A_REF = /^[-+]|[\s\p{Cc}:*?[\\^~]|\.\./u;

export interface RepoSource {
  url: string;
  ref?: string;
  /** A password, or `user:password`. */
  token?: string;
}

/** The source's URL, if git can be given all of it. No message repeats a secret. */
export function checkSource({ url, ref, token }: RepoSource): URL {
  const parsed = url.length <= MAX_CHARS && URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol !== 'http:' && parsed?.protocol !== 'https:') {
    throw new RepoError(`repo.url must be an http or https URL of up to ${MAX_CHARS} characters.`);
  }
  if (parsed.username || parsed.password || parsed.search || parsed.hash) {
    throw new RepoError(
      'repo.url must have no user, password, query or fragment. Use repo.token and repo.ref.',
    );
  }
  if (ref !== undefined && (ref === '' || ref.length > MAX_CHARS || NOT_A_REF.test(ref))) {
    throw new RepoError('repo.ref must be a branch, a tag, a full commit id or a ref.');
  }
  if (token !== undefined && (token.length > MAX_TOKEN_CHARS || /\p{Cc}/u.test(token))) {
    throw new RepoError(`repo.token must be one line of up to ${MAX_TOKEN_CHARS} characters.`);
  }
  return parsed;
}

export function isSameRepository(one: string, other: string): boolean {
  const bare = (url: string): string => new URL(url).href.replace(/(\.git)?\/?$/, '');
  return bare(one) === bare(other);
}

export function credentialsOf(token: string): { user: string; password: string } {
  const colon = token.indexOf(':');
  const user = colon > 0 ? token.slice(0, colon) : 'x-access-token';
  return { user, password: colon > 0 ? token.slice(colon + 1) : token };
}
