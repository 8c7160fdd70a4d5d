import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync } from 'node:fs';
import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { Stop } from '#agent';
import { removeTree } from '#base/disk';
import { failure, InputFile, JobInput, type Outcome, type StandingAnswers } from '#protocol';
import { type SessionFolders, sessionFolders } from '../folders.js';
import { loadStashed } from '../jobs/inputs.js';
import { JobRecord, ShownInput } from '../jobs/record.js';
import { DamagedFile, readEntries, readKnown } from '../jobs/stored.js';
import { type Claim, LogWriter } from '../log/writer.js';
import type { Granted } from '../scripts.js';
import { eraseIfGone, parseStandingAnswers } from '../sessions/sessions.js';
import type { Store } from '../store.js';
import { spentCap } from '../usage.js';

const SEIZE_AGAIN_MS = 4000;
const Files = z.array(InputFile);
const AnyJson = z.unknown().refine((value) => value !== undefined);
const UNREADABLE = JobInput.parse({ prompt: '(unreadable)' });

const CRASHED =
  'Three workers in a row were lost while running this job, with no progress between.';
/** The outcomes that claim.lua gives to a job that may not run. */
const REFUSALS = {
  lost: JSON.stringify(failure('worker_lost', CRASHED, true)),
  spent: JSON.stringify(failure('quota_exceeded', spentCap().message, true)),
};

/** A job that this process owns, with all that it takes to run or end it. */
export interface ClaimedJob {
  claim: Claim;
  record: JobRecord;
  input: JobInput;
  loadFiles: () => Promise<InputFile[]>;
  standing: StandingAnswers;
  log: LogWriter;
  /** `staging` is this claim's own. */
  folders: SessionFolders;
  /** Set if the job is only to be ended. */
  outcome: Outcome | undefined;
}

type Use = (job: ClaimedJob) => Promise<unknown>;

/** Claims a job that BullMQ has delivered, and calls `use` if this worker is to run it. */
export async function withDeliveredJob(
  store: Store,
  claim: Claim,
  delivery: { run: number; attempt: number; worker: string },
  use: Use,
): Promise<void> {
  const reply = await store.call('claim', { ...claim, ...delivery, ...REFUSALS });
  if (reply.verdict === 'granted') await withGranted(store, claim, reply, use, delivery.worker);
}

/** Claims a job that was stopped while it had no owner, and calls `use` if this process can end it. */
export async function withStoppedJob(
  store: Store,
  job: string,
  hasSandbox: boolean,
  use: Use,
): Promise<void> {
  const claim = { job, owner: randomUUID(), stop: new AbortController() };
  const args = { ...claim, has_sandbox: hasSandbox };
  const reply = await store.call('seize', args);
  if (reply.verdict !== 'granted') return;
  // A large diff can take longer than one call of seize.lua keeps other processes off the job.
  const renew = (): void => void store.call('seize', args).catch(() => undefined);
  const renewal = setInterval(renew, SEIZE_AGAIN_MS);
  await withGranted(store, claim, reply, use).finally(() => clearInterval(renewal));
}

async function withGranted(
  store: Store,
  claim: Claim,
  granted: Granted,
  use: Use,
  worker?: string,
): Promise<void> {
  const { record } = granted.view;
  if ('events' in record) throw new Error('An archived job was granted.');
  const session = { key: record.key, name: record.session_name, id: record.session };
  const shared = sessionFolders(store.dataFolder, session);
  const job: ClaimedJob = {
    claim,
    record,
    input: UNREADABLE,
    loadFiles: () => loadStashed(store, { id: claim.job, record }, 'files', Files),
    standing: parseStandingAnswers(granted.session),
    log: new LogWriter(store, claim),
    folders: { ...shared, staging: join(shared.staging, `${claim.job}.${record.claim}`) },
    outcome: record.outcome,
  };
  if (record.cancel) claim.stop.abort(new Stop({ status: 'cancelled' }));

  let unknown: string | undefined;
  try {
    unknown = await load(store, job, granted);
    if (unknown === undefined) await makeStaging(shared.staging, job);
  } catch (error) {
    // Throwing would only bring the job back to fail the same way, for ever.
    job.outcome ??= internalFailure(store, claim.job, error);
  }
  if (unknown !== undefined) {
    await store.call('decline', { ...claim, worker, start_by: granted.start_by });
    const message = 'a job has data of a newer errand, and is left for a newer worker';
    store.logger.warn({ job: claim.job, unknown }, message);
    return;
  }
  try {
    await use(job);
  } finally {
    await rmdir(job.folders.staging).catch(() => undefined);
    if (job.log.lost) await eraseIfGone(store, record.session, job.folders);
  }
}

/**
 * Loads the job's input and log, or else returns the place of something that only a newer version
 * knows. A job that was cancelled or has failed is loaded as far as it is understood, so that it ends.
 */
async function load(
  store: Store,
  job: ClaimedJob,
  { view, log }: Granted,
): Promise<string | undefined> {
  const { claim, record } = job;
  const read = <T>(name: 'input' | 'files', schema: z.ZodType<T>): Promise<T> =>
    loadStashed(store, { id: claim.job, record }, name, schema);
  const input = readKnown(JobInput, await read('input', AnyJson), 'input');
  const entries = readEntries(log);
  const isCancelled = record.cancel !== undefined && view.stored.outcome === undefined;
  const mustEnd = isCancelled || (record.outcome && record.outcome.status !== 'completed');
  const needsFiles = !mustEnd && !entries.value.some(({ type }) => type === 'job.started');
  const unknown =
    readKnown(JobRecord, view.stored, 'record').unknown ??
    input.unknown ??
    entries.unknown ??
    (needsFiles ? readKnown(Files, await read('files', AnyJson), 'files').unknown : undefined);
  if (unknown !== undefined) {
    if (!mustEnd) return unknown;
    job.outcome ??= { status: 'cancelled' };
  }
  job.input = input.value ?? { ...UNREADABLE, ...(await read('input', ShownInput)) };
  job.log.load(entries.value, log);
  return undefined;
}

/**
 * Makes this claim's staging folder and removes those of the job's earlier claims. A file is staged
 * there and then renamed into place, so an earlier owner that wakes up can no longer write one.
 * Other jobs' folders stay, since a queued job can be ended while another job of its session runs.
 */
async function makeStaging(parent: string, { claim, record, folders }: ClaimedJob): Promise<void> {
  mkdirSync(folders.staging, { recursive: true });
  const earlier = readdirSync(parent).filter((name) => {
    const [itsJob, itsClaim] = name.split('.');
    return itsJob === claim.job && Number(itsClaim) < record.claim;
  });
  await Promise.all(earlier.map((name) => removeTree(join(parent, name))));
}

/** Logs an error that no job should meet, and gives the outcome for it. */
export function internalFailure({ logger }: Store, job: string, error: unknown): Outcome {
  logger.error({ job, err: error }, 'a job failed inside errand');
  const message =
    error instanceof DamagedFile
      ? error.message
      : "errand failed while running this job. The server's log has the cause.";
  return failure('internal', message, true);
}
