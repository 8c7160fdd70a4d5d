import { z } from 'zod';

export interface List<T> {
  data: T[];
  has_more: boolean;
  last_id: string | null;
}

export function listSchema<T>(item: z.ZodType<T>): z.ZodType<List<T>> {
  return z.object({ data: z.array(item), has_more: z.boolean(), last_id: z.string().nullable() });
}

/** Makes a page from up to `limit + 1` items: the extra one shows that there are more. */
export function pageOf<T>(items: T[], limit: number, idOf: (item: T) => string): List<T> {
  const data = items.slice(0, limit);
  const last = data.at(-1);
  return { data, has_more: items.length > limit, last_id: last === undefined ? null : idOf(last) };
}
