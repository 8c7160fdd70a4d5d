import { z } from 'zod';
import { fold, type RunState } from '#agent';
import { parseJson } from '#base';
import { Action, EndStatus, Job, type JobInput, JobStatus, Outcome, ResumeReason } from '#protocol';
import { Hash } from './scripts.js';

/** append.lua puts a number of this many digits before each action. */
const ORDER_DIGITS = 12;

const json = <T>(schema: z.ZodType<T>): z.ZodType<T, string> =>
  z.string().transform(parseJson).pipe(schema);

/** The part of the fold that a job shows, stored with each append so that a look costs no fold. */
const Progress = Job.pick({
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

const FullRecord = z.object({
  key: z.string(),
  session: z.string(),
  session_name: z.string(),
  status: JobStatus,
  created_at: z.string(),
  started_at: z.string().optional(),
  input: z.string(),
  files: z.string(),
  progress: json(Progress).default(progressOf(fold([]))),
  parent: z.string().optional(),
  claim: z.coerce.number().default(0),
  worker: z.string().optional(),
  resume: ResumeReason.optional(),
  cancel: z.string().optional(),
  outcome: json(Outcome).optional(),
});
export type FullRecord = z.infer<typeof FullRecord>;

/** What is left in Redis of a job whose log is in its file. */
const ArchivedRecord = z.object({
  key: z.string(),
  status: EndStatus,
  events: z.coerce.number(),
  final_at: z.coerce.number(),
});

/** What view.lua returns. */
export const View = z
  .tuple([
    z.string(),
    z.preprocess((flat) => Hash.parse(flat), z.union([FullRecord, ArchivedRecord])),
    z.array(z.string()),
    z.number(),
    z.string().nullable(),
  ])
  .transform(([id, record, actions, logLength, finalEntry]) => ({
    id,
    record,
    actions: actions.toSorted().map((text) => Action.parse(parseJson(text.slice(ORDER_DIGITS)))),
    logLength,
    finalEntry,
  }));
export type View = z.infer<typeof View>;

export function describeJob(
  id: string,
  record: FullRecord,
  input: Pick<JobInput, 'prompt' | 'agent' | 'model' | 'metadata'>,
  actions: Action[],
): Job {
  const { model, steps, usage, files_used, repo, last_check } = record.progress;
  return {
    id,
    status: record.status,
    key: record.key,
    session: record.session_name,
    agent: input.agent,
    model: model ?? input.model ?? null,
    prompt: input.prompt,
    output: null,
    result: null,
    error: null,
    actions,
    child_actions: [],
    repo,
    last_check,
    changes: null,
    files_used,
    steps,
    parent: record.parent ?? null,
    usage,
    metadata: input.metadata,
    created_at: record.created_at,
    started_at: record.started_at ?? null,
    ended_at: null,
  };
}
