import { z } from 'zod';

export const NoQuery = z.strictObject({});
export type NoQuery = z.infer<typeof NoQuery>;

/** A number in a query or header. `Number` alone would take an empty text for zero. */
export function numeric(schema: z.ZodNumber): z.ZodType<number> {
  return z.preprocess(
    (text) =>
      typeof text === 'string' && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text) ? Number(text) : text,
    schema,
  );
}

export function pageLimit(usual: number, max: number): z.ZodType<number> {
  return numeric(z.int().min(1).max(max)).default(usual);
}
