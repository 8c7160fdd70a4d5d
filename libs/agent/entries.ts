import { z } from 'zod';
import {
  Approvals,
  EVENT_DATA,
  type EventData,
  type EventType,
  JsonObject,
  StandingAnswers,
  taggedUnion,
} from '#protocol';

const ToolSpec = z.object({ name: z.string(), description: z.string(), parameters: JsonObject });
export type ToolSpec = z.infer<typeof ToolSpec>;

/** Fixed when a job starts, so that it resumes the same under another version or configuration. */
const Pinned = z.object({
  instructions: z.string(),
  tools: z.array(ToolSpec),
  approvals: Approvals,
  standing: StandingAnswers,
});
export type Pinned = z.infer<typeof Pinned>;

/** The parts of events that the fold needs and readers never get. */
const PRIVATE_PARTS = {
  'job.started': Pinned,
  /** Why a call cannot be run, by call id. */
  'model.replied': z.object({ defects: z.record(z.string(), z.string()) }),
  'tool.ended': z.object({ file: z.string().optional() }),
  'action.resolved': z.object({ always: z.boolean(), reason: z.string().optional() }),
  /** Added to the last tool result, which the model has not seen yet. */
  'context.changed': z.object({ note: z.string() }),
} as const;

type PrivatePart<T> = T extends keyof typeof PRIVATE_PARTS
  ? { private: z.infer<(typeof PRIVATE_PARTS)[T]> }
  : unknown;

export type NewEntry = {
  [T in EventType]: { type: T; data: EventData<T> } & PrivatePart<T>;
}[EventType];

/** An event as it is stored. Its id is its place in the log. */
export type LogEntry = NewEntry & { at: string };

const privateParts: Partial<Record<string, z.ZodType>> = PRIVATE_PARTS;

export const LogEntry = taggedUnion<LogEntry>(
  Object.entries(EVENT_DATA).map(([type, data]) =>
    z.object({
      type: z.literal(type),
      at: z.string(),
      data,
      private: privateParts[type] ?? z.unknown().optional(),
    }),
  ),
);

export function stamp(entry: NewEntry): LogEntry {
  return { ...entry, at: new Date().toISOString() };
}
