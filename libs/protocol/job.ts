import { z } from 'zod';
import { Action } from './actions.js';
import { Timestamp } from './names.js';

export const EndStatus = z.enum(['completed', 'failed', 'cancelled']);
export type EndStatus = z.infer<typeof EndStatus>;

export const JobStatus = z.enum(['queued', 'running', 'waiting', ...EndStatus.options]);
export type JobStatus = z.infer<typeof JobStatus>;

export function hasEnded(status: JobStatus): status is EndStatus {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

export type FailureCode =
  | 'model_error'
  | 'step_limit'
  | 'time_limit'
  | 'log_limit'
  | 'queue_timeout'
  | 'loop_detected'
  | 'setup_failed'
  | 'worker_lost'
  | 'internal';

const JobError = z.object({ code: z.string(), message: z.string(), retryable: z.boolean() });

export const Outcome = z.discriminatedUnion('status', [
  z.object({ status: z.literal('completed') }),
  z.object({ status: z.literal('cancelled') }),
  z.object({ status: z.literal('failed'), error: JobError }),
]);
export type Outcome = z.infer<typeof Outcome>;

export function failure(code: FailureCode, message: string, retryable = false): Outcome {
  return { status: 'failed', error: { code, message, retryable } };
}

export const Usage = z
  .object({
    input_tokens: z.int(),
    cached_input_tokens: z.int(),
    output_tokens: z.int(),
    usd: z.number().nullable(),
  })
  .meta({ id: 'Usage' });
export type Usage = z.infer<typeof Usage>;

export const NO_USAGE: Usage = {
  input_tokens: 0,
  cached_input_tokens: 0,
  output_tokens: 0,
  usd: null,
};

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    input_tokens: a.input_tokens + b.input_tokens,
    cached_input_tokens: a.cached_input_tokens + b.cached_input_tokens,
    output_tokens: a.output_tokens + b.output_tokens,
    usd: null,
  };
}

export const Job = z
  .object({
    id: z.string(),
    status: JobStatus,
    key: z.string(),
    session: z.string(),
    agent: z.string(),
    model: z.string().nullable(),
    prompt: z.string(),
    output: z.string().nullable().describe('The final answer of a completed job'),
    result: z.null(),
    error: JobError.nullable(),
    actions: z.array(Action).describe('The open ones'),
    repo: z.null(),
    last_check: z.null(),
    changes: z.null(),
    files_used: z.array(z.string()),
    steps: z.int(),
    parent: z.string().nullable(),
    usage: Usage,
    metadata: z.record(z.string(), z.string()),
    created_at: Timestamp,
    started_at: Timestamp.nullable(),
    ended_at: Timestamp.nullable(),
  })
  .meta({ id: 'Job' });
export type Job = z.infer<typeof Job>;
