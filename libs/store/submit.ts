import { createHash } from 'node:crypto';
import { stamp } from '#agent';
import { removeTree } from '#base/disk';
import type { ApiKey } from '#config';
import { type InputFile, type JobInput, type JobRequest, JsonObject, Refusal } from '#protocol';
import { newId } from './ids.js';
import { stashInputs } from './inputs.js';
import { jobFolder } from './layout.js';
import { type JobSnapshot, snapshotOf } from './queries.js';
import { View } from './record.js';
import { sessionDraft } from './sessions.js';
import type { ScriptReply } from './scripts.js';
import type { Store } from './store.js';
import { spentCap } from './usage.js';

export interface Submission {
  key: ApiKey;
  /** Other keys exist, so by default this one may not take every slot. */
  sharesSlots: boolean;
  request: JobRequest;
  /** The request as it was vetted. */
  input: JobInput;
  idempotencyKey: string | undefined;
}

export interface Submitted extends JobSnapshot {
  /** An earlier request with the same Idempotency-Key made the job. */
  repeated: boolean;
}

export async function submitJob(store: Store, submission: Submission): Promise<Submitted> {
  const { key, request, input, idempotencyKey } = submission;
  const { session, if_busy, files, webhook } = request;
  const job = newId('job');
  const { verdict, values } = await callSubmit(
    store,
    { job, key: key.name, session, input, files },
    {
      if_busy,
      cap: key.maxRunning ?? (submission.sharesSlots ? 'share' : 'all'),
      max_queued: key.maxQueued,
      daily: { tokens: key.tokensPerDay, usd: key.usdPerDay },
      webhook: webhook && new URL(webhook).href,
      idempotency: idempotencyKey && {
        digest: digest(idempotencyKey),
        fingerprint: digest(canonical(request)),
      },
    },
  );
  // A large input is on disk by now, secrets included. A script sent twice finds its own job.
  const isMade =
    verdict === 'accepted' || (verdict === 'repeated' && View.parse(values[0]).id === job);
  if (!isMade) await removeTree(jobFolder(store.dataFolder, job));
  switch (verdict) {
    case 'mismatch':
      throw new Refusal(
        'conflict',
        'This Idempotency-Key was used with another body.',
        'Idempotency-Key',
      );
    case 'repeated_deleted':
      throw new Refusal(
        'conflict',
        'The job of this Idempotency-Key has been deleted.',
        'Idempotency-Key',
      );
    case 'busy':
      throw new Refusal(
        'conflict',
        `The session ${session} has a job that has not ended.`,
        'session',
      );
    case 'spent':
      throw spentCap();
    case 'full':
      throw new Refusal(
        'quota_exceeded',
        `This key has ${key.maxQueued} jobs queued (max_queued).`,
      );
    default:
      return {
        ...(await snapshotOf(store, View.parse(values[0]))),
        repeated: verdict === 'repeated',
      };
  }
}

/** `origin` is what submit.lua takes from a caller or from a parent. */
export async function callSubmit(
  store: Store,
  {
    job,
    key,
    session,
    input,
    files,
  }: { job: string; key: string; session?: string; input: JobInput; files: InputFile[] },
  origin: object,
): Promise<ScriptReply> {
  const queued = stamp({ type: 'job.queued', data: {} });
  return store.call(
    'submit',
    {
      ...origin,
      job,
      key,
      session: sessionDraft(store, { name: session }),
      queue_ms: input.limits.queue_seconds * 1000,
      created_at: queued.at,
      tracked: input.track_changes,
    },
    ...(await stashInputs(store, job, input, files)),
    JSON.stringify(queued),
  );
}

function digest(text: string): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, 22);
}

/** The order of an object's fields does not make another body. */
function canonical(request: JobRequest): string {
  return JSON.stringify(request, (_, value: unknown) => {
    const object = JsonObject.safeParse(value).data;
    return object
      ? Object.fromEntries(Object.entries(object).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : value;
  });
}
