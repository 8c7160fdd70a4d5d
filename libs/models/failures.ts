import { APIError } from 'openai';
import { z } from 'zod';
import { ModelError } from '#agent';
import { messageOf, parseJson } from '#protocol';

const MAX_DETAIL_CHARS = 1000;

const ErrorMessage = z.union([
  z.object({ error: z.object({ message: z.string() }) }).transform((body) => body.error.message),
  z.object({ error: z.string() }).transform((body) => body.error),
]);

/** The server's own words, on one line. */
export function describeErrorBody(body: string): string {
  const words = ErrorMessage.safeParse(parseJson(body)).data ?? body;
  return words.replace(/\s+/g, ' ').trim().slice(0, MAX_DETAIL_CHARS) || '(no details)';
}

export function toModelError(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  if (isRefusal(error)) {
    const { status, headers } = error;
    const detail = describeErrorBody(typeof error.error === 'string' ? error.error : '');
    const retryable = status === 408 || status === 429 || status >= 500;
    const wait = retryAfterMs(headers.get('retry-after'));
    return new ModelError(`The model server answered ${status}: ${detail}`, retryable, wait);
  }
  return new ModelError(`The connection to the model server failed: ${rootCause(error)}`, true);
}

function isRefusal(error: unknown): error is APIError<number, Headers> {
  return error instanceof APIError && error.status !== undefined;
}

function retryAfterMs(header: string | null): number | undefined {
  if (!header) return undefined;
  const wait = /^[\d.]+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(wait) ? undefined : Math.max(0, wait);
}

function rootCause(error: unknown): string {
  if (error instanceof AggregateError) return rootCause(error.errors[0]);
  return error instanceof Error && error.cause ? rootCause(error.cause) : messageOf(error);
}
