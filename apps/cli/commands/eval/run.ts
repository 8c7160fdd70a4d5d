// One run: a task, given to one model and agent in a session of its own.
import { errorMessage } from '#base';
import {
  type CheckResult,
  DEFAULT_AGENT,
  type Errand,
  ErrandError,
  type FailureCode,
  followJob,
  hasCode,
  type Job,
  NO_USAGE,
  type Usage,
} from '#protocol';
import type { Task } from './tasks.js';

/** The service erases the session of a run whose command was killed. */
const SESSION_TTL_SECONDS = 3600;
const LONG_QUEUE_SECONDS = 30;

/** These failures say that the model was not good enough. No other one says anything about it. */
const MISSES = new Set<string>([
  'check_failed',
  'invalid_result',
  'loop_detected',
  'step_limit',
  'time_limit',
  'budget_exceeded',
] satisfies FailureCode[]);

/** What the flags chose. With null, the choice is left to the task and the service. */
export interface Candidate {
  model: string | null;
  agent: string | null;
}

export interface Run {
  task: string;
  outcome: 'solved' | 'missed' | 'unscored';
  error: { code: string; message: string } | null;
  last_check: CheckResult | null;
  agent: string;
  /** More than one model answers after a fallback or an escalation. */
  answered_by: string[];
  refused_approvals: number;
  steps: number;
  usage: Usage;
  seconds: number | null;
}

export interface RunOptions {
  cancel: AbortSignal;
  warn: (message: string) => void;
}

/** A refused job is an unscored run. This throws only if the service cannot be used any more. */
export async function runTask(
  errand: Errand,
  { name, request }: Task,
  candidate: Candidate,
  { cancel, warn }: RunOptions,
): Promise<Run> {
  const agent = candidate.agent ?? request.agent ?? DEFAULT_AGENT;
  const model = candidate.model ?? request.model;
  // Nobody reads a run's patch, but a push and a clean check start from the same snapshot.
  const { repo, check, track_changes = repo !== undefined || check.clean } = request;
  // A summary would cost tokens that no job's usage shows.
  const settings = { distill: false, ttl_seconds: SESSION_TTL_SECONDS };
  const { name: session } = await errand.sessions.create(settings);
  try {
    const { id } = await errand.jobs.create({ ...request, agent, model, session, track_changes });
    return { task: name, agent, ...(await follow(errand, id, { cancel, warn })) };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return { task: name, agent, ...describeRefusal(error) };
  } finally {
    await errand.sessions.delete(session).catch((error: unknown) => {
      if (!hasCode(error, 'not_found'))
        warn(`The session ${session} is left to expire. ${errorMessage(error)}`);
    });
  }
}

type Result = Omit<Run, 'task' | 'agent'>;

async function follow(errand: Errand, id: string, { cancel, warn }: RunOptions): Promise<Result> {
  const models = new Set<string>();
  let refusals = 0;
  const queued = `A job has been queued for ${LONG_QUEUE_SECONDS} s. No worker is free, or its model is down.`;
  const queueTimer = setTimeout(warn, LONG_QUEUE_SECONDS * 1000, queued);
  const { job } = await followJob(errand.jobs, id, {
    cancel,
    onEvent({ type, data }) {
      if (type === 'job.started') clearTimeout(queueTimer);
      if (type === 'model.replied') models.add(data.model);
      if (type === 'warning' && data.code !== 'last_step') warn(data.message);
    },
    ask() {
      refusals++;
      return Promise.resolve({ decision: 'reject', reason: 'There is nobody to ask.' });
    },
  }).finally(() => clearTimeout(queueTimer));
  const { last_check, steps, usage, started_at, ended_at } = job;
  return {
    ...judge(job),
    last_check,
    answered_by: [...models],
    refused_approvals: refusals,
    steps,
    usage,
    seconds: started_at && ended_at ? (Date.parse(ended_at) - Date.parse(started_at)) / 1000 : null,
  };
}

function judge({ status, error }: Job): Pick<Run, 'outcome' | 'error'> {
  if (status === 'completed') return { outcome: 'solved', error: null };
  const { code, message } = error ?? { code: 'cancelled', message: 'The job was cancelled.' };
  return { outcome: MISSES.has(code) ? 'missed' : 'unscored', error: { code, message } };
}

/** Whether the service turned down this one request, so that another may fare better. */
function isRefusal(error: unknown): error is ErrandError {
  if (!(error instanceof ErrandError) || error.status === undefined) return false;
  return error.status < 500 && error.code !== 'unauthorized';
}

function describeRefusal({ code, message }: ErrandError): Result {
  return {
    outcome: 'unscored',
    error: { code, message },
    last_check: null,
    answered_by: [],
    refused_approvals: 0,
    steps: 0,
    usage: NO_USAGE,
    seconds: null,
  };
}
