// The checks that every new job of a key passes, whether a request or a schedule asks for it.
import type { ApiKey, LiveConfig } from '#config';
import { hasCode, type JobRequest, Refusal } from '#protocol';
import { validateRequest } from '#runtime';
import { DAY_MS, findSession, type OpenTick, type Sequel, type Store, submitJob } from '#store';
import { type Disk, toRefusal } from '#workspace';
import { openCopier } from './copies.js';
import type { Keyring } from './keyring.js';

const MAX_DAYS_AHEAD = 366;

export interface JobsOptions {
  store: Store;
  config: LiveConfig;
  keyring: Keyring;
  disk: Disk;
}

interface Origin {
  by?: string;
  idempotencyKey?: string;
  traceparent?: string;
  tick?: OpenTick;
  sequel?: Sequel;
}

export async function acceptJob(
  options: JobsOptions,
  key: ApiKey,
  request: JobRequest,
  { traceparent, ...origin }: Origin,
): ReturnType<typeof submitJob> {
  const { store, config, keyring, disk } = options;
  if (!origin.tick) validateStart(request);
  await requireRoom(options, key.name, request);
  const submitted = await submitJob(store, {
    ...origin,
    key,
    sharesSlots: keyring.all().length > 1,
    request,
    input: { ...(await validateRequest(config, key, request)), traceparent },
    copyFolder: openCopier(options, key.name),
  });
  if (!submitted.repeated) {
    const { id: job } = submitted.job;
    const { by, tick } = origin;
    store.logger.info({ job, key: key.name, by, schedule: tick?.name }, 'job accepted');
    await disk.addJob(key.name, job);
  }
  return submitted;
}

function validateStart({ start_at, if_busy }: JobRequest): void {
  const aheadMs = start_at === undefined ? 0 : Date.parse(start_at) - Date.now();
  const refuse = (why: string): Refusal =>
    new Refusal('invalid_request', `start_at: ${why}`, 'start_at');
  if (aheadMs > MAX_DAYS_AHEAD * DAY_MS) throw refuse(`must be within ${MAX_DAYS_AHEAD} days`);
  if (aheadMs > 0 && if_busy === 'reject')
    throw refuse('does not go with if_busy: reject, since the job is accepted before its time');
}

/** Past its quota, a key can still have a job tidy up a session that exists. */
async function requireRoom(
  { store, disk }: JobsOptions,
  key: string,
  { session, files, repo }: JobRequest,
): Promise<void> {
  const limit = await disk.check(key);
  if (!limit) return;
  if (limit.kind !== 'quota' || !session || repo || files?.length) throw toRefusal(limit);
  await findSession(store, key, session).catch((error: unknown) => {
    throw hasCode(error, 'not_found') ? toRefusal(limit) : error;
  });
}
