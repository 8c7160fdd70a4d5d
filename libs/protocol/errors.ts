import { z } from 'zod';
import { errorCode } from '#base';

const RETRY_AFTER_SECONDS = 2;

const ERROR_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  rate_limited: 429,
  quota_exceeded: 429,
  internal: 500,
  unsupported: 501,
  unavailable: 503,
} as const;

export const ErrorBody = z
  .object({
    error: z.object({ code: z.string(), message: z.string(), param: z.string().optional() }),
  })
  .meta({ id: 'Error' });
export type ErrorBody = z.infer<typeof ErrorBody>;

export interface ErrorDetails {
  /** The HTTP status, if the server answered. */
  status?: number;
  /** The field at fault. */
  param?: string;
  /** How long the caller should wait before it tries again. */
  retryAfterSeconds?: number;
  cause?: unknown;
}

/** What every `Errand` throws. `code` is the server's, such as `not_found`, or the SDK's own. */
export class ErrandError extends Error {
  override readonly name: string = 'ErrandError';
  readonly status: number | undefined;
  readonly param: string | undefined;
  retryAfterSeconds: number | undefined;

  constructor(
    readonly code: string,
    message: string,
    { status, param, retryAfterSeconds, cause }: ErrorDetails = {},
  ) {
    super(message, cause === undefined ? undefined : { cause });
    this.status = status;
    this.param = param;
    this.retryAfterSeconds = retryAfterSeconds;
  }
}

export function hasCode(error: unknown, ...codes: string[]): error is ErrandError {
  return error instanceof ErrandError && codes.includes(error.code);
}

/** For `catch`: gives undefined for what does not exist, and passes any other error on. */
export function ignoreNotFound(error: unknown): undefined {
  if (hasCode(error, 'not_found')) return undefined;
  throw error;
}

/** A request that this process turns down. The message is written for the caller. */
export class Refusal extends ErrandError {
  constructor(code: keyof typeof ERROR_STATUS, message: string, param?: string) {
    super(code, message, { status: ERROR_STATUS[code], param });
  }

  retryIn(ms: number): this {
    this.retryAfterSeconds = Math.max(1, Math.ceil(ms / 1000));
    return this;
  }
}

/** Stored data that a later errand wrote. It is left untouched. */
export class NewerFormatError extends Error {
  constructor(what: string, found: number, supported: number) {
    super(
      `${what} has format version ${found}, and this errand reads up to ${supported}. Upgrade errand.`,
    );
  }
}

export function lowOnDisk(): Refusal {
  return new Refusal(
    'unavailable',
    'The server is low on disk space. Deleting files, jobs or sessions frees some.',
  );
}

/** The refusal for an error that is the server's state, and neither a bug nor the caller's fault. */
function toOutageRefusal(error: unknown): Refusal | undefined {
  if (error instanceof NewerFormatError) return new Refusal('unavailable', error.message);
  return errorCode(error) === 'ENOSPC' ? lowOnDisk() : undefined;
}

/** The HTTP answer to a failed request. `report` gets a fault whose cause the caller is not told. */
export function explainFailure(
  thrown: unknown,
  report: (fault: unknown) => void,
): ErrorBody & { status: number; headers: Record<string, string> } {
  const error = toOutageRefusal(thrown) ?? thrown;
  if (!(error instanceof ErrandError) || error.status === undefined) {
    report(error);
    const message = "errand failed. The server's log has the cause.";
    return { status: 500, headers: {}, error: { code: 'internal', message } };
  }
  const { status, code, message, param, retryAfterSeconds = RETRY_AFTER_SECONDS } = error;
  const headers = {
    ...(status === 401 && { 'WWW-Authenticate': 'Bearer' }),
    ...((status === 429 || status === 503) && { 'Retry-After': String(retryAfterSeconds) }),
  };
  return { status, headers, error: { code, message, param } };
}
