import {
  type ArgumentMetadata,
  createParamDecorator,
  Injectable,
  type PipeTransform,
} from '@nestjs/common';
import { ApiQuery } from '@nestjs/swagger';
import { z } from 'zod';
import type { ApiKey } from '#config';
import { KeyChoice, parseField, parseRequest } from '#protocol';
import type { ServiceErrand } from '#service';
import { Backend } from '../backend.js';
import { BodySource } from './json-body.js';
import type { KeyedRequest } from './key.guard.js';

/** The query of every route in `/v1`. A route with more fields extends it. */
export const KeyQuery = z.strictObject({
  key: KeyChoice.optional().describe(
    "Another key's things: an admin may read them, and a manager may change them. * is every key",
  ),
});

/** The caller's `Errand`, for the key that `?key=` names, and its parsed query. */
export type Caller<Query extends z.ZodObject = typeof KeyQuery> = ServiceErrand & {
  query: z.infer<Query>;
};

/** Gives a route its `Caller`, and documents the query's fields, none of which is required. */
export function Caller(query: z.ZodObject = KeyQuery): ParameterDecorator {
  const KeyAndQuery = createParamDecorator((_, context) => {
    const request = context.switchToHttp().getRequest<KeyedRequest>();
    return [request.user, parseRequest(query, request.query), request.header('traceparent')];
  });
  return (controller, method = '', index) => {
    KeyAndQuery(CallerPipe)(controller, method, index);
    const route = Object.getOwnPropertyDescriptor(controller, method) ?? {};
    for (const [name, field] of Object.entries<z.ZodType>(query.shape)) {
      const schema: object = z.toJSONSchema(field, { io: 'input', target: 'openapi-3.0' });
      const describe = ApiQuery({ name, description: field.description, required: false, schema });
      describe(controller, method, route);
    }
  };
}

@Injectable()
class CallerPipe implements PipeTransform {
  constructor(private readonly backend: Backend) {}

  transform([key, query, traceparent]: [ApiKey, { key?: string }, string?]): ServiceErrand & {
    query: object;
  } {
    return { ...this.backend.as(key, query.key, traceparent), query };
  }
}

/** A number in a query or header. `Number` alone would take an empty text for zero. */
export function numeric(schema: z.ZodNumber): z.ZodType<number> {
  return z.preprocess(
    (text) =>
      typeof text === 'string' && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(text) ? Number(text) : text,
    schema,
  );
}

/** The fields that choose a page of a list, whose items are known by `id`. */
export function pageFields(
  id: z.ZodString,
  usual: number,
  max = 1000,
): { limit: z.ZodType<number>; after: z.ZodOptional<z.ZodString> } {
  const limit = numeric(z.int().min(1).max(max)).default(usual);
  return { limit, after: id.optional().describe('The last_id of the page before') };
}

/** Parses every parameter that has a schema, and names the field in its refusal. */
@Injectable()
export class SchemaPipe implements PipeTransform {
  transform(value: unknown, { schema, data: name = '' }: ArgumentMetadata): unknown {
    if (!(schema instanceof z.ZodType)) return value;
    if (value instanceof BodySource) return { read: () => value.read(schema) };
    return parseField(name, schema, value);
  }
}
