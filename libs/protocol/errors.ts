import { z } from 'zod';

export const ERROR_STATUS = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  too_large: 413,
  rate_limited: 429,
  quota_exceeded: 429,
  internal: 500,
  unavailable: 503,
} as const;
export type ErrorCode = keyof typeof ERROR_STATUS;

export const ErrorBody = z
  .object({
    error: z.object({ code: z.string(), message: z.string(), param: z.string().optional() }),
  })
  .meta({ id: 'Error' });
export type ErrorBody = z.infer<typeof ErrorBody>;

/** A request that errand turns down. The message is written for the caller. */
export class Refusal extends Error {
  retryAfterSeconds: number | undefined;
  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly param?: string,
  ) {
    super(message);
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
    'The server is low on disk space. Deleting files or sessions frees some.',
  );
}

/** The refusal for an error that is the server's state, and neither a bug nor the caller's fault. */
export function outageOf(error: unknown): Refusal | undefined {
  if (error instanceof NewerFormatError) return new Refusal('unavailable', error.message);
  return codeOf(error) === 'ENOSPC' ? lowOnDisk() : undefined;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The `code` of a system error, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  if (typeof error !== 'object' || error === null || !('code' in error)) return undefined;
  return typeof error.code === 'string' ? error.code : undefined;
}
