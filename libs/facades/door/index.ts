import type { IncomingMessage, ServerResponse } from 'node:http';
import type { z } from 'zod';
import { type Errand, ErrandError, Refusal } from '#protocol';

/** The largest file or patch that goes into a message. A2A's client takes events of up to 4 MB. */
export const MAX_INLINE_MB = 2;
export const MAX_INLINE_BYTES = MAX_INLINE_MB * 1024 * 1024;

/** What a server hands to a facade for one request, once it has checked the key and its rate. */
export interface Door {
  errand: Errand;
  request: IncomingMessage;
  response: ServerResponse;
  /** Aborted when the client leaves, its key is revoked or the server closes. */
  signal: AbortSignal;
  /** Aborted only when the client leaves before it has its whole answer. */
  hangUp: AbortSignal;
  /** Reads the body, which has to be a JSON object, within the server's limits. */
  readJson<T>(schema: z.ZodType<T>): Promise<T>;
  /** Waits for room in the key's share of memory. Call it before reading a job or a page of them. */
  reserve(size: 'job' | 'page'): Promise<void>;
  /**
   * Says how many bytes the request holds from now on, as it begins to wait or as its answer grows.
   * It refuses with `rate_limited` if the key's share has no room for them.
   */
  keep(bytes: number): void;
  /** Logs a fault whose cause the caller is not told. */
  report: (fault: unknown) => void;
  /** Answers with server-sent events, at the reader's pace. Each text is one or more whole events. */
  stream(events: AsyncIterable<string>): Promise<void>;
}

/** Gives the refusal for a failure that came of the door's signal, and any other failure as it is. */
export function explainAbort({ signal }: Door, thrown: unknown): unknown {
  if (!signal.aborted || thrown instanceof ErrandError) return thrown;
  return new Refusal('unavailable', 'The server is closing, or the key has been revoked.');
}

/** Answers a failed request in a protocol's own form. `report` gets what is not the caller's fault. */
export type Refuse = (
  request: IncomingMessage,
  response: ServerResponse,
  thrown: unknown,
  report: (error: unknown) => void,
) => void;
