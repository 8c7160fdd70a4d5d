import type { z } from 'zod';
import { type Change, Job, type JobInput, type Outcome } from '#protocol';
import type { RunState } from './fold.js';

/** The fields of a job that come from the fold of its log. */
export const Progress = Job.pick({
  model: true,
  steps: true,
  usage: true,
  files_used: true,
  repo: true,
  last_check: true,
});
export type Progress = z.infer<typeof Progress>;

export function progressOf({ start, step, usage, filesUsed, lastCheck }: RunState): Progress {
  return {
    model: start?.model ?? null,
    steps: step,
    usage,
    files_used: [...filesUsed],
    repo: start?.repo ?? null,
    last_check: lastCheck ?? null,
  };
}

/** The fields of a job that are not in its log. The store or the local engine knows them. */
export type JobFacts = Pick<
  Job,
  | 'id'
  | 'status'
  | 'key'
  | 'session'
  | 'parent'
  | 'actions'
  | 'child_actions'
  | 'created_at'
  | 'started_at'
>;

/** A job that has not ended, as callers see it. */
export function describeJob(
  facts: JobFacts,
  input: Pick<JobInput, 'prompt' | 'agent' | 'model' | 'metadata'>,
  progress: Progress,
): Job {
  return {
    id: facts.id,
    status: facts.status,
    key: facts.key,
    session: facts.session,
    agent: input.agent,
    model: progress.model ?? input.model ?? null,
    prompt: input.prompt,
    output: null,
    result: null,
    error: null,
    actions: facts.actions,
    child_actions: facts.child_actions,
    repo: progress.repo,
    last_check: progress.last_check,
    changes: null,
    files_used: progress.files_used,
    steps: progress.steps,
    parent: facts.parent,
    usage: progress.usage,
    metadata: input.metadata,
    created_at: facts.created_at,
    started_at: facts.started_at,
    ended_at: null,
  };
}

/** The same job as its final event shows it. */
export function endedJob(
  job: Job,
  { answer }: RunState,
  outcome: Outcome,
  changes: Change[] | undefined,
): Job {
  const isCompleted = outcome.status === 'completed';
  return {
    ...job,
    status: outcome.status,
    output: isCompleted ? (answer ?? null) : null,
    result: isCompleted ? (outcome.result ?? null) : null,
    error: outcome.status === 'failed' ? outcome.error : null,
    actions: [],
    child_actions: [],
    changes: changes ?? null,
    ended_at: new Date().toISOString(),
  };
}
