// OpenAI's clients send no idempotency key, but its SDKs count their retries in a header. So each job
// is labelled with a digest of its request, and a retry looks for the job that has its own digest.
import { hash } from 'node:crypto';
import { canonicalJson } from '#base';
import type { Job } from '#protocol';
import { readIdempotencyKey } from '../door/http.js';
import type { Door } from '../door/index.js';
import type { Ask } from './ask.js';

const REQUEST_LABEL = 'openai_request';
/** An SDK gives up on a frozen server after 10 minutes, and the job may have ended long before. */
const RETRY_MS = 15 * 60_000;
const IDEMPOTENCY_MS = 24 * 3_600_000;
/** The jobs that have inherited a label are listed before the one that got it. */
const MAX_LISTED = 1000;

export interface Attempt {
  idempotencyKey: string | undefined;
  /** The client says that it may have sent this request before. */
  mayRepeat: boolean;
  /** Goes into the job's metadata. */
  label: Record<string, string>;
}

export function describeAttempt({ request }: Door, ask: Ask): Attempt {
  const idempotencyKey = readIdempotencyKey(request);
  const isRetry = Number(request.headers['x-stainless-retry-count']) > 0;
  const digest = hash('sha256', canonicalJson([idempotencyKey, ask]), 'base64url');
  return {
    idempotencyKey,
    mayRepeat: isRetry || idempotencyKey !== undefined,
    label: { [REQUEST_LABEL]: digest.slice(0, 22) },
  };
}

/** Whether this facade made a job. Its children, follow-ups and retries inherit the label. */
export function isMadeHere({ metadata, parent, follows, retry_of }: Job): boolean {
  return REQUEST_LABEL in metadata && !parent && !follows && !retry_of;
}

/** The id of the job that an earlier attempt at this request has made, if there is one. */
export async function findEarlierJob(door: Door, attempt: Attempt): Promise<string | undefined> {
  if (!attempt.mayRepeat) return undefined;
  await door.reserve('page');
  const since = Date.now() - (attempt.idempotencyKey ? IDEMPOTENCY_MS : RETRY_MS);
  for await (const job of door.errand.jobs.list({ metadata: attempt.label, limit: MAX_LISTED })) {
    if (!isMadeHere(job)) continue;
    return job.ended_at === null || Date.parse(job.ended_at) > since ? job.id : undefined;
  }
  return undefined;
}
