import { type ArgumentMetadata, Injectable, type PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { KeyName, parseField, parseRequest } from '#protocol';

export const NoQuery = z.strictObject({});
export type NoQuery = z.infer<typeof NoQuery>;

/** The query of every route that only reads. */
export const ReadQuery = z.strictObject({
  key: KeyName.optional().describe("For admin keys: read this key's things"),
});
export type ReadQuery = z.infer<typeof ReadQuery>;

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

/** Parses every parameter that has a schema, and names the field in its refusal. */
@Injectable()
export class SchemaPipe implements PipeTransform {
  transform(value: unknown, { schema, data: name }: ArgumentMetadata): unknown {
    if (!(schema instanceof z.ZodType)) return value;
    return name === undefined ? parseRequest(schema, value) : parseField(name, schema, value);
  }
}
