import { type ArgumentMetadata, Injectable, type PipeTransform } from '@nestjs/common';
import { z } from 'zod';
import { parseField, parseRequest } from '#protocol';

/** Parses every parameter that has a schema, and names the field in its refusal. */
@Injectable()
export class SchemaPipe implements PipeTransform {
  transform(value: unknown, { schema, data: name }: ArgumentMetadata): unknown {
    if (!(schema instanceof z.ZodType)) return value;
    return name === undefined ? parseRequest(schema, value) : parseField(name, schema, value);
  }
}
