import { z } from 'zod';
import type { ListOptions } from './errand.js';

const PAGE_SIZE = 100;

export interface List<T> {
  data: T[];
  has_more: boolean;
  last_id: string | null;
}

export function listSchema<T>(item: z.ZodType<T>): z.ZodType<List<T>> {
  return z.object({ data: z.array(item), has_more: z.boolean(), last_id: z.string().nullable() });
}

/** Makes a page from up to `limit + 1` items: the extra one shows that there are more. */
export function toPage<T>(items: T[], limit: number, idOf: (item: T) => string): List<T> {
  const data = items.slice(0, limit);
  const last = data.at(-1);
  return { data, has_more: items.length > limit, last_id: last === undefined ? null : idOf(last) };
}

export interface PageRequest {
  limit: number;
  /** The `last_id` of the page before. */
  after?: string;
}

/** Yields up to `limit` items of a list, and fetches a page of it whenever one is needed. */
export async function* paginate<T>(
  fetchPage: (page: PageRequest) => Promise<List<T>>,
  { limit = Infinity, after }: ListOptions,
): AsyncGenerator<T, void> {
  for (let left = limit, last = after; left > 0;) {
    const page = await fetchPage({ limit: Math.min(left, PAGE_SIZE), after: last });
    yield* page.data;
    if (!page.has_more || page.last_id === null || page.last_id === last) return;
    left -= page.data.length;
    last = page.last_id;
  }
}

/** A list that is read item by item, or as the one page that a route answers with. */
export interface Paged<T> extends AsyncIterable<T> {
  firstPage(): Promise<List<T>>;
}

/** The same methods, with a `Paged` in place of each list. */
export type WithPages<T> = {
  [Name in keyof T]: T[Name] extends (...args: infer Args) => AsyncIterable<infer Item>
    ? (...args: Args) => Paged<Item>
    : T[Name];
};

/** A list of an `Errand` that runs in this process. */
export function pagedList<T>(
  fetchPage: (page: PageRequest) => Promise<List<T>>,
  { limit, after, signal }: ListOptions = {},
): Paged<T> {
  const fetchUnlessAborted = async (page: PageRequest): Promise<List<T>> => {
    signal?.throwIfAborted();
    return fetchPage(page);
  };
  return {
    firstPage: () => fetchUnlessAborted({ limit: limit ?? PAGE_SIZE, after }),
    [Symbol.asyncIterator]: () => paginate(fetchUnlessAborted, { limit, after }),
  };
}

export function pageByName<T extends { name: string }>(
  items: T[],
  { limit, after = '' }: PageRequest,
): List<T> {
  const rest = items
    .filter(({ name }) => name > after)
    .toSorted((a, b) => (a.name < b.name ? -1 : 1));
  return toPage(rest, limit, ({ name }) => name);
}
