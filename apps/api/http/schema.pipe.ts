import { type ArgumentMetadata, Injectable, type PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { parseOrThrow, Refusal } from '#protocol';

/** Parses every parameter that has a schema, and names the field in its refusal. */
@Injectable()
export class SchemaPipe implements PipeTransform {
  transform(value: unknown, { schema, data: name }: ArgumentMetadata): unknown {
    if (!(schema instanceof z.ZodType)) return value;
    return name === undefined ? parseInput(schema, value) : parseNamed(name, schema, value);
  }
}

function parseInput<T>(schema: z.ZodType<T>, value: unknown): T {
  return parseOrThrow(
    schema,
    value,
    ({ field, message }) => new Refusal('invalid_request', message, field || undefined),
  );
}

export function parseNamed<T>(name: string, schema: z.ZodType<T>, value: unknown): T {
  return parseOrThrow(
    schema,
    value,
    ({ message }) => new Refusal('invalid_request', `${name}: ${message}`, name),
  );
}
