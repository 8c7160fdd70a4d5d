import { APIError } from 'openai';
import { ModelError, OverflowError } from '#agent';
import { messageOf, nestsDeeperThan, parseJson } from '#base';
import { JsonObject } from '#protocol';
import { readOverflow } from './overflow.js';

const MAX_DETAIL_CHARS = 1000;
const MAX_BODY_DEPTH = 64;

const OUT_OF_CREDIT = /insufficient_quota/;
const NO_TOOL_PARSER = /--enable-auto-tool-choice|requires --jinja|does not support tools/;

/** The server answered with an error. Its `body` may tell how to change the request. */
export class ServerError extends ModelError {
  constructor(
    message: string,
    retryable: boolean,
    readonly body: string,
    waitMs?: number,
  ) {
    super(message, retryable, waitMs);
  }
}

export class EmptyReplyError extends ModelError {
  /** `unread` is true if nothing shows that the model saw the prompt. */
  constructor(readonly unread: boolean) {
    super('The model gave an empty reply.', true);
  }
}

/** Gives the server's own message, on one line. */
function describeErrorBody(body: string): string {
  const words = nestsDeeperThan(body, MAX_BODY_DEPTH) ? undefined : findMessage(parseJson(body));
  return (words ?? body).replace(/\s+/g, ' ').trim().slice(0, MAX_DETAIL_CHARS) || '(no details)';
}

function findMessage(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  const fields = JsonObject.safeParse(Array.isArray(value) ? value[0] : value).data;
  if (!fields) return undefined;
  // OpenRouter keeps the words of the provider behind it in `metadata.raw`.
  const parts = [fields.error, fields.message, fields.detail, fields.metadata, fields.raw];
  return parts.map(findMessage).filter(Boolean).join(': ') || undefined;
}

/** Turns an error body into the right kind of error, whose message starts with `lead`. */
export function classifyFailure(
  lead: string,
  status: number,
  body: string,
  waitMs?: number,
): ModelError {
  const message = `${lead}: ${describeErrorBody(body)}`;
  const overflow = status === 429 ? undefined : readOverflow(body);
  if (overflow) return new OverflowError(message, overflow);
  if (NO_TOOL_PARSER.test(body)) {
    const remedy = 'Turn on tool calling in the server, or give this model `tool_protocol: text`.';
    return new ModelError(`${message} (${remedy})`, false);
  }
  const isTemporary = status === 408 || status === 429 || status >= 500;
  return new ServerError(message, isTemporary && !OUT_OF_CREDIT.test(body), body, waitMs);
}

export function toModelError(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  if (hasStatus(error)) {
    const { status, headers } = error;
    const body = typeof error.error === 'string' ? error.error : '';
    const wait = retryAfterMs(headers.get('retry-after'));
    return classifyFailure(`The model server answered ${status}`, status, body, wait);
  }
  return new ModelError(`The connection to the model server failed: ${rootCause(error)}`, true);
}

function hasStatus(error: unknown): error is APIError<number, Headers> {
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
