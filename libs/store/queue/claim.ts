import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { haltFromSignal, Stop } from '#agent';
import { removeTree } from '#base/disk';
import { failure, type InputFile, JobInput, type Outcome, StandingAnswers } from '#protocol';
import { outlastFullDisk } from '#workspace';
import { type SessionFolders, sessionFolders } from '../folders.js';
import { Files, loadImages, loadStashed } from '../jobs/inputs.js';
import { JobRecord, ShownInput } from '../jobs/record.js';
import { internalFailure, readKnown } from '../jobs/stored.js';
import { type FetchedLog, fetchLog, parseLog, replayLog } from '../log/replay.js';
import { type Claim, LogWriter } from '../log/writer.js';
import type { Granted } from '../scripts.js';
import { eraseIfGone, listClearings } from '../sessions/sessions.js';
import type { Store } from '../store.js';
import { spentCap } from '../usage.js';

const SEIZE_AGAIN_MS = 4000;
const STANDING = 'standing:';
const AnyList = z.array(z.unknown());
const LooseInput = ShownInput.loose();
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
  standingByKey: Map<string, StandingAnswers>;
  log: LogWriter;
  /** `staging` is this claim's own. */
  folders: SessionFolders;
  /** Of its session. The memory that they erase may still be on disk. */
  clearings: string[];
  /** Set if the job is only to be ended. */
  outcome: Outcome | undefined;
}

type Use = (job: ClaimedJob) => Promise<unknown>;

/** Is awaited before anything large is read. If it gives false, the job is handed over. */
export type Admit = (job: Pick<ClaimedJob, 'record' | 'folders' | 'log'>) => Promise<boolean>;

interface Delivery {
  run: number;
  attempt: number;
  worker: string;
  admit?: Admit;
}

/** Claims a job that BullMQ has delivered, and calls `use` if this worker is to run it. */
export async function withDeliveredJob(
  store: Store,
  claim: Claim,
  delivery: Delivery,
  use: Use,
): Promise<void> {
  const reply = await store.call('claim', { ...claim, ...delivery, ...REFUSALS });
  if (reply.verdict === 'granted') await withGranted(store, claim, reply, use, delivery);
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
  async function renew(): Promise<void> {
    const again = await store.call('seize', args).catch(() => undefined);
    const record = again?.verdict === 'granted' ? again.view.record : undefined;
    // A cancel ends a wait for a full disk, which deleting the job's session may be meant to free.
    if (record && 'cancel' in record && record.cancel)
      claim.stop.abort(new Stop({ status: 'cancelled' }));
  }
  const renewal = setInterval(() => void renew(), SEIZE_AGAIN_MS);
  await withGranted(store, claim, reply, use).finally(() => clearInterval(renewal));
}

async function withGranted(
  store: Store,
  claim: Claim,
  granted: Granted,
  use: Use,
  { worker, admit }: Partial<Delivery> = {},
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
    standing: {},
    standingByKey: pickStandingByKey(granted.session),
    clearings: listClearings(granted.session),
    log: new LogWriter(store, claim),
    folders: { ...shared, staging: join(shared.staging, `${claim.job}.${record.claim}`) },
    outcome: record.outcome,
  };
  if (record.cancel) claim.stop.abort(new Stop({ status: 'cancelled' }));
  if (admit && !(await admit(job))) {
    await store.call('release', claim);
    return;
  }

  // An outage of Redis is no fault of the job's, so this read is outside of what fails it.
  const log = granted.log
    ? { lines: granted.log }
    : await fetchLog(store, claim.job, granted.view.logLength);
  let unknown: string | undefined;
  try {
    unknown = await load(store, job, granted, log);
    if (unknown === undefined) await makeStaging(store, shared.staging, job);
  } catch (error) {
    const { signal } = claim.stop;
    const halt = signal.aborted ? haltFromSignal(signal) : internalFailure(store, claim.job, error);
    if (halt.status === 'paused') {
      await store.call('release', claim);
      return;
    }
    // Throwing would only bring the job back to fail the same way, for ever.
    job.outcome ??= halt;
  }
  if (unknown !== undefined) {
    await store.call('decline', { ...claim, worker });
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
 * Loads the job's input, log and standing answers, or else returns the place of something that only
 * a newer version knows. A job that was cancelled or has failed is loaded as far as it is
 * understood, so that it ends.
 */
async function load(
  store: Store,
  job: ClaimedJob,
  { view, session }: Granted,
  log: FetchedLog,
): Promise<string | undefined> {
  const { claim, record } = job;
  const stashed = { id: claim.job, record };
  // Every version stores the fields that callers see, so an input without them is damaged, not newer.
  const storedInput = await loadStashed(store, stashed, 'input', LooseInput);
  const input = readKnown(JobInput, storedInput, 'input');
  const entries = parseLog(log);
  const standing = readKnown(StandingAnswers, pickStanding(session), 'standing');
  const isCancelled = record.cancel !== undefined && view.stored.outcome === undefined;
  const mustEnd = isCancelled || (record.outcome && record.outcome.status !== 'completed');
  const needsFiles = !mustEnd && !entries.hasStarted;
  const files = needsFiles ? await loadStashed(store, stashed, 'files', AnyList) : [];
  const unknown =
    readKnown(JobRecord, view.stored, 'record').unknown ??
    input.unknown ??
    entries.unknown ??
    standing.unknown ??
    readKnown(Files, files, 'files').unknown;
  if (unknown !== undefined) {
    if (!mustEnd) return unknown;
    job.outcome ??= { status: 'cancelled' };
  }
  job.input = input.value ?? { ...UNREADABLE, ...ShownInput.parse(storedInput) };
  job.standing = standing.value ?? {};
  job.log.load(await replayLog(store, claim.job, entries));
  job.log.maxHoldMs = job.input.limits.seconds * 1000;
  // A job that is only being ended needs its images just to add them to the session's memory.
  if (record.has_images && (!mustEnd || job.log.state.messages.length > 0))
    job.input.images = await loadImages(store, claim.job);
  return undefined;
}

/** settle.lua keeps a session's answer for each tool in the field `standing:TOOL`. */
function pickStanding(session: Granted['session']): object {
  const fields = Object.entries(session).filter(([name]) => name.startsWith(STANDING));
  return Object.fromEntries(fields.map(([name, answer]) => [name.slice(STANDING.length), answer]));
}

/** It also keeps each key's own answer, in `standing-by:KEY:TOOL`, for agents that have approvers. */
function pickStandingByKey(session: Granted['session']): Map<string, StandingAnswers> {
  const byKey = new Map<string, StandingAnswers>();
  for (const [field, answer] of Object.entries(session)) {
    const [, key, tool] = /^standing-by:([^:]+):(.*)/s.exec(field) ?? [];
    if (key && tool && (answer === 'allow' || answer === 'deny'))
      byKey.set(key, { ...byKey.get(key), [tool]: answer });
  }
  return byKey;
}

/**
 * Makes this claim's staging folder and removes those of the job's earlier claims. A file is staged
 * there and then renamed into place, so an earlier owner that wakes up can no longer write one.
 * Other jobs' folders stay, since a queued job can be ended while another job of its session runs.
 */
async function makeStaging(store: Store, parent: string, job: ClaimedJob): Promise<void> {
  const { claim, record, folders } = job;
  const earlier = (existsSync(parent) ? readdirSync(parent) : []).filter((name) => {
    const [itsJob, itsClaim] = name.split('.');
    return itsJob === claim.job && Number(itsClaim) < record.claim;
  });
  await Promise.all(earlier.map((name) => removeTree(join(parent, name))));
  // A job that ends before its start writes no file but its history, so it ends on a full disk too.
  if (job.outcome && !job.log.state.start && !job.input.history?.length) return;
  await outlastFullDisk(store, claim.stop.signal, async () =>
    mkdirSync(folders.staging, { recursive: true }),
  );
}
