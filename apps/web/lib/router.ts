// Routes live in the URL's fragment, so the page works under any path and needs nothing of the server.
import { signal } from '@preact/signals';

export type Query = Record<string, string | undefined>;

export interface Route {
  /** Still escaped, such as `/sessions/a%20b`. */
  path: string;
  query: URLSearchParams;
}

/** What every page is given: the parts of the path that its pattern names, unescaped. */
export interface PageProps {
  params: Query;
}

function readRoute(): Route {
  const [, path = '', search = ''] = /^#?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { path: path || '/', query: new URLSearchParams(search) };
}

export const route = signal(readRoute());

addEventListener('hashchange', () => (route.value = readRoute()));

/** The `href` of a page. An array's parts are escaped: `href(['jobs', id], { tab: 'patch' })`. */
export function href(path: string | string[], query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : []));
  const search = new URLSearchParams(given).toString();
  const escaped = Array.isArray(path) ? `/${path.map(encodeURIComponent).join('/')}` : path;
  return `#${escaped}${search && `?${search}`}`;
}

/** Goes to an `href`. With `replace`, the Back button skips the present page. */
export function navigate(to: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', to);
  route.value = readRoute();
}

/** Changes some of the present page's query. An empty value removes its name. */
export function setQuery(changes: Query): void {
  const { path, query } = route.peek();
  navigate(href(path, { ...Object.fromEntries(query), ...changes }), { replace: true });
}
