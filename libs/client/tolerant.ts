import type { z } from 'zod';
import { parseJson } from '#base';
import { ErrandError } from './errors.js';

/** A status, code or type that is not in our lists. */
const NOVELTIES = new Set(['invalid_value', 'invalid_union']);

/** Checks the shape of an answer, and keeps whatever a newer server has added to it. */
export function readTolerantly<T>(schema: z.ZodType<T>, json: string): T {
  const value = parseJson(json);
  const misfit = schema.safeParse(value).error?.issues.find(({ code }) => !NOVELTIES.has(code));
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- checked above, but for novelties
  if (!misfit) return value as T;
  const why = value === undefined ? 'not JSON' : `${misfit.path.join('.')}: ${misfit.message}`;
  throw notErrand(why);
}

export function notErrand(why: string): ErrandError {
  return new ErrandError('bad_response', `The answer is not errand's (${why}). Check the URL.`);
}
