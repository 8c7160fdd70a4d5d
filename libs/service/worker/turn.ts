import { dirname } from 'node:path';
import { endedJob, type Halt, describeProgress } from '#agent';
import type { Outcome } from '#protocol';
import { finishClearings, finishPush, finishRun, runJob, type Services } from '#runtime';
import {
  type ClaimedJob,
  describeRecord,
  findCanceller,
  internalFailure,
  linger,
  type OpenGate,
  otherSessions,
  parkJob,
  releaseJob,
  stallJob,
  type Store,
  withStoppedJob,
  writeFinalEvent,
} from '#store';
import { type Disk, type DiskGuard, guardSession } from '#workspace';
import { openChildren, readChildrenUsage } from './children.js';
import { type JobTrace, traceJob } from './trace.js';

/** What only a worker has, and it takes to run errand's own git. */
type Worker = Pick<Services, 'config' | 'sandbox'>;

/** One worker's turn at a job that it has claimed: run it, then end it, park it or hand it over. */
export async function takeTurn(
  store: Store,
  services: Services & { disk: Disk; openGate: OpenGate },
  job: ClaimedJob,
  drain: AbortSignal,
): Promise<void> {
  const { claim, record } = job;
  const disk = guardSession(services.disk, record.key, job.folders.root, claim.job);
  const waitSeconds = job.input.limits.model_wait_seconds;
  const gate = services.openGate({ key: record.key, job: claim.job, waitSeconds });
  const trace = store.tracer && traceJob(store.tracer, job);
  const attempt = async (): Promise<Halt> => {
    // The job's staging folder lies in its session's.
    await finishClearings({ ...job.folders, staging: dirname(job.folders.staging) }, job.clearings);
    return runJob(services, {
      ...job,
      id: claim.job,
      key: record.key,
      previousAgent: record.previous_agent,
      disk,
      gate,
      children: openChildren(store, job, trace),
      traceCall: trace?.traceCall,
      traceModel: trace && ((model) => trace.traceModel(model, () => services.config.settings())),
      linger: (halt, until) => linger(store, job, halt, until),
      siblings: () => otherSessions(store, record.key, record.session),
      signal: claim.stop.signal,
      drain,
    });
  };
  const run = (): Promise<Halt> =>
    attempt().catch((error: unknown) => internalFailure(store, claim.job, error));

  reportStart(store, job, services.worker);
  let halt = job.outcome ?? (await run());
  while (halt.status === 'waiting' || halt.status === 'stalled') {
    const { verdict } =
      halt.status === 'waiting' ? await parkJob(store, job, halt) : await stallJob(store, job);
    if (verdict === 'parked') return;
    if (verdict === 'refused') halt = await run();
    else halt = { status: verdict === 'cancelled' ? 'cancelled' : 'paused' };
  }
  if (halt.status !== 'paused' && (await endJob(store, job, halt, disk, services, trace))) return;
  await releaseJob(store, job);
  store.logger.info({ job: claim.job }, 'job handed over');
}

/**
 * Ends a job that was stopped while it was queued or waiting. Any process can do that, but one that
 * has no sandbox leaves a job with changes to a worker, which works out its patch.
 */
export function endStoppedJob(
  store: Store,
  id: string,
  disk: Disk,
  worker?: Worker,
): Promise<void> {
  return withStoppedJob(store, id, worker !== undefined, (job) => {
    const guard = guardSession(disk, job.record.key, job.folders.root, id);
    const trace = store.tracer && traceJob(store.tracer, job);
    return endJob(store, job, job.outcome ?? { status: 'cancelled' }, guard, worker, trace);
  });
}

function reportStart({ logger, metrics }: Store, job: ClaimedJob, worker: string): void {
  const { claim, record, log, outcome } = job;
  const reason = record.resume;
  logger.info({ job: claim.job, key: record.key, reason }, reason ? 'job resumed' : 'job started');
  const { start_at = record.created_at } = job.input;
  const queuedAt = Math.max(Date.parse(record.created_at), Date.parse(start_at));
  if (reason === undefined) metrics.queueWait.observe(Math.max(0, Date.now() - queuedAt) / 1000);
  if (reason === 'worker_lost') metrics.takeovers.inc();
  if (reason && (log.state.start || log.state.inOutage) && !outcome)
    log.append({ type: 'job.resumed', data: { worker, reason } });
}

/**
 * Fixes the outcome first, so that a process that has to repeat the later steps ends the job the
 * same way. Returns false if this process no longer owns the job, or has to hand it over, as it does
 * when a message has come after the model's last reply.
 */
async function endJob(
  store: Store,
  job: ClaimedJob,
  proposed: Outcome,
  disk: DiskGuard,
  worker: Worker | undefined,
  trace: JobTrace | undefined,
): Promise<boolean> {
  const { claim, record, input, log } = job;
  const id = claim.job;
  const outcome = await log.decide(proposed);
  if (!outcome) return false;
  if (worker) await finishPush(worker, { ...job, key: record.key });
  const usageOfChildren = await readChildrenUsage(store, record.key, log.state);
  const patience = claim.stop.signal;
  const { changes, isCutShort } = await finishRun({
    ...job,
    id,
    sandbox: worker?.sandbox,
    disk,
    patience,
    usageOfChildren,
  });
  if (isCutShort) return false;
  await log.flush();

  // A job whose log could not be loaded still shows what it has used.
  const progress = log.state.start ? describeProgress(log.state) : record.progress;
  // The record is as old as the claim, and the cancel may have come since.
  const cancelled_by = outcome.status === 'cancelled' ? await findCanceller(store, id) : undefined;
  const last = describeRecord(id, { ...record, progress, cancelled_by }, input);
  const ended = endedJob(last, log.state, outcome, changes);
  if (!(await writeFinalEvent(store, job, ended))) return false;
  const { key, status, error, steps, started_at } = ended;
  store.logger.info({ job: id, key, status, code: error?.code, steps }, 'job ended');
  trace?.end(ended);
  store.metrics.jobs.inc({ status });
  if (started_at) store.metrics.jobDuration.observe((Date.now() - Date.parse(started_at)) / 1000);
  return true;
}
