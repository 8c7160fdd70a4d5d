import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Stop } from '#agent';
import { quick, removeTree } from '#base/disk';
import { failure, type InputFile, JobInput, type Outcome, type StandingAnswers } from '#protocol';
import { DamagedFile } from './damage.js';
import { type Claim, HeldLog } from './held-log.js';
import { loadFiles, loadInput } from './inputs.js';
import { type SessionFolders, sessionFolders } from './layout.js';
import { type FullRecord, View } from './record.js';
import { Strings } from './scripts.js';
import { eraseIfGone, standingAnswersOf } from './sessions.js';
import type { Store } from './store.js';

const UNREADABLE = JobInput.parse({ prompt: '(unreadable)' });

/** A claimed job, with all that it takes to run or end it. */
export interface Hold {
  claim: Claim;
  record: FullRecord;
  input: JobInput;
  loadFiles: () => Promise<InputFile[]>;
  standing: StandingAnswers;
  log: HeldLog;
  /** `staging` is this claim's own. */
  folders: SessionFolders;
  /** Set if the job is only to be ended. */
  outcome: Outcome | undefined;
}

/** Lends `use` the job that claim.lua or seize.lua has granted, and clears up afterwards. */
export async function withHold(
  store: Store,
  claim: Claim,
  grant: unknown[],
  use: (hold: Hold) => Promise<void>,
): Promise<void> {
  const hold = await openHold(store, claim, grant);
  try {
    await use(hold);
  } finally {
    await rmdir(hold.folders.staging).catch(() => undefined);
    if (hold.log.lost) await eraseIfGone(store, hold.record.session, hold.folders);
  }
}

async function openHold(
  store: Store,
  claim: Claim,
  [view, session, lines]: unknown[],
): Promise<Hold> {
  const { record } = View.parse(view);
  if ('events' in record) throw new Error('An archived job was granted.');
  const shared = sessionFolders(store.dataFolder, {
    key: record.key,
    name: record.session_name,
    id: record.session,
  });
  const hold: Hold = {
    claim,
    record,
    input: UNREADABLE,
    loadFiles: () => loadFiles(store, claim.job, record.files),
    standing: standingAnswersOf(session),
    log: new HeldLog(store, claim),
    folders: { ...shared, staging: join(shared.staging, `${claim.job}.${record.claim}`) },
    outcome: record.outcome,
  };
  if (record.cancel) claim.stop.abort(new Stop({ status: 'cancelled' }));
  try {
    hold.input = await loadInput(store, claim.job, record.input);
    hold.log.load(Strings.parse(lines));
    await quick.mkdir(hold.folders.staging);
    await removeEarlierStaging(shared.staging, claim.job, record.claim);
  } catch (error) {
    // Throwing would only bring the job back to fail the same way, for ever.
    hold.outcome ??= internalFailure(store, claim.job, error);
  }
  return hold;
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

/**
 * Earlier claims rename their files out of their staging folders, so removing those stops them.
 * Other jobs' folders stay: a queued job can be ended while another of its session runs.
 */
async function removeEarlierStaging(staging: string, job: string, claim: number): Promise<void> {
  const earlier = (await quick.readdir(staging)).filter((name) => {
    const [itsJob, itsClaim] = name.split('.');
    return itsJob === job && Number(itsClaim) < claim;
  });
  await Promise.all(earlier.map((name) => removeTree(join(staging, name))));
}
