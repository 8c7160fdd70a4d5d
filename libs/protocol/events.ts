import { z } from 'zod';
import { Action, ActionOutcome, ChildAction } from './actions.js';
import { LabelledCall, ToolDetails, ToolStatus } from './calls.js';
import { Job, JobMessage } from './job.js';
import { JsonObject, Timestamp } from './names.js';
import { BranchTip } from './push.js';
import { Usage } from './usage.js';
import { CheckResult } from './work.js';

export const ResumeReason = z.enum(['action', 'handover', 'worker_lost', 'model']);
export type ResumeReason = z.infer<typeof ResumeReason>;

const Delta = z.object({ step: z.int(), text: z.string() });

/** Every event type, with the schema of its `data`. */
export const EVENT_DATA = {
  'job.queued': z.object({}),
  'job.started': z.object({
    worker: z.string(),
    model: z.string(),
    profile: z.string().describe('code, chat, vision or explicit'),
    reason: z.string().describe('Why this model'),
  }),
  'job.waiting': z.object({ actions: z.array(z.string()) }),
  'job.resumed': z.object({ worker: z.string(), reason: ResumeReason }),
  'message.added': JobMessage,
  'step.started': z.object({ step: z.int(), max: z.int() }),
  'text.delta': Delta,
  'reasoning.delta': Delta,
  'step.reset': z.object({ step: z.int(), reason: z.string() }),
  'model.replied': z.object({
    step: z.int(),
    text: z.string(),
    model: z.string(),
    tool_calls: z.array(LabelledCall),
    usage: Usage,
    context_tokens: z.int().optional().describe('The window that its request was fitted to'),
  }),
  'tool.started': z.object({ call_id: z.string(), name: z.string(), arguments: JsonObject }),
  'tool.output': z.object({ call_id: z.string(), text: z.string() }),
  'tool.ended': z.object({
    call_id: z.string(),
    name: z.string(),
    status: ToolStatus,
    output: z.string(),
    details: ToolDetails.optional(),
    duration_ms: z.int(),
  }),
  'action.required': Action,
  'action.resolved': z.object({
    id: z.string(),
    outcome: ActionOutcome,
    by: z.string().optional().describe('The key that settled it'),
    answer_id: z.string().optional().describe('As the answer gave it'),
  }),
  'child_action.required': ChildAction,
  'child_action.resolved': z.object({
    id: z.string(),
    job: z.string(),
    outcome: z.enum([...ActionOutcome.options, 'cancelled']).describe('cancelled: its job ended'),
  }),
  'context.changed': z.object({
    reason: z.string(),
    model: z.string().optional().describe('If escalated: the model that takes over'),
    messages: z.int().optional().describe('If steered: how many messages join the conversation'),
  }),
  'setup.output': z.object({ text: z.string() }),
  'check.output': z.object({ text: z.string() }),
  'setup.ended': CheckResult,
  'check.ended': CheckResult,
  'push.started': BranchTip,
  'push.ended': BranchTip,
  'pull_request.ready': z.object({ url: z.string() }),
  warning: z.object({ code: z.string(), message: z.string() }),
  'job.completed': Job,
  'job.failed': Job,
  'job.cancelled': Job,
} as const;

export type EventType = keyof typeof EVENT_DATA;
export type EventData<T extends EventType> = z.infer<(typeof EVENT_DATA)[T]>;

export type JobEvent = {
  [T in EventType]: { id: number; type: T; job: string; at: string; data: EventData<T> };
}[EventType];

/** `text.delta` is a `TextDeltaEvent`. Code generators drop the variants that have no name. */
function nameSchema(type: string): string {
  return `${type.replace(/(?:^|[._])(.)/g, (_, first: string) => first.toUpperCase())}Event`;
}

export const JobEvent = taggedUnion<JobEvent>(
  Object.entries(EVENT_DATA).map(([type, data]) =>
    z
      .object({ id: z.int(), type: z.literal(type), job: z.string(), at: Timestamp, data })
      .meta({ id: nameSchema(type) }),
  ),
).meta({
  id: 'Event',
  discriminator: {
    propertyName: 'type',
    mapping: Object.fromEntries(
      Object.keys(EVENT_DATA).map((type) => [type, `#/components/schemas/${nameSchema(type)}`]),
    ),
  },
});

export const EventsToken = z
  .object({ events_url: z.string(), expires_at: Timestamp })
  .meta({ id: 'EventsToken' });
export type EventsToken = z.infer<typeof EventsToken>;

/** A union on `type`, from variants that were built out of the same table as `T`. */
export function taggedUnion<T>(variants: z.ZodObject[]): z.ZodType<T> {
  // oxlint-disable-next-line typescript/no-unsafe-type-assertion -- Object.entries forgets which schema goes with which tag
  return z.discriminatedUnion('type', variants as [z.ZodObject]) as unknown as z.ZodType<T>;
}

export function isFinalEvent(type: string): boolean {
  return type === 'job.completed' || type === 'job.failed' || type === 'job.cancelled';
}
