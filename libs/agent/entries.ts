import { z } from 'zod';
import {
  EVENT_DATA,
  type EventData,
  type EventType,
  Grant,
  JsonObject,
  Policy,
  RepoState,
  StandingAnswers,
  Summary,
  taggedUnion,
  Usage,
} from '#protocol';

const ToolSpec = z.object({ name: z.string(), description: z.string(), parameters: JsonObject });
export type ToolSpec = z.infer<typeof ToolSpec>;

export function toToolSpec({ name, description, parameters }: ToolSpec): ToolSpec {
  return { name, description, parameters };
}

/** How a conversation is made to fit a window. Its numbers are indexes of messages. */
const Cut = z.object({
  /** The messages before this one are left out, except the prompt. */
  dropped: z.int(),
  /** Each message is shortened by the first clip whose `before` is above its index. */
  clips: z.array(z.object({ before: z.int(), bytes: z.int(), keepsImages: z.boolean() })),
  /** The messages before this one lose their images, except the prompt. */
  imagesFrom: z.int().optional(),
  /** One that came from the memory folder still has that folder's `covers`. */
  summary: Summary.extend({ covers: z.int().optional() }).optional(),
  /** The summary covers the messages before this one. */
  summarised: z.int(),
  /** Something has been left out, by this job or an earlier one. */
  archived: z.boolean(),
});
export type Cut = z.infer<typeof Cut>;

export const UNCUT: Cut = { dropped: 0, clips: [], summarised: 0, archived: false };

/** A child job: its id, its budget, and the digests of the files that it is given. */
const ChildTicket = z.object({
  job: z.string(),
  tokens: z.number().optional(),
  usd: z.number().optional(),
  given: z.record(z.string(), z.string()),
});
export type ChildTicket = z.infer<typeof ChildTicket>;

/** A reply's reasoning, kept because some servers refuse a history without it. */
export const Reasoning = z.object({
  reasoning_content: z.string().optional(),
  /** The same, from a server that has this name for it. */
  reasoning: z.string().optional(),
  reasoning_details: z.array(JsonObject).optional(),
});
export type Reasoning = z.infer<typeof Reasoning>;

const Spent = z.object({ model: z.string(), usage: Usage });

/** Fixed when a job starts, so that it resumes the same under another version or configuration. */
const PinnedSettings = z.object({
  instructions: z.string(),
  /** What the work has to meet. It follows the prompt, so that jobs share their instructions. */
  terms: z.string().optional(),
  tools: z.array(ToolSpec),
  /** Patterns of all the tools that the job may call, offered or not. */
  usable: z.array(z.string()),
  policy: Policy,
  /** The system, as Node names it, whose paths and commands the rules are about. Default: Linux. */
  platform: z.string().optional(),
  standing: StandingAnswers,
  /** The rules of the jobs that delegated to this one, which bind it too. */
  inherited: Grant.shape.ancestors.unwrap().optional(),
  repo: RepoState.optional(),
  /** A snapshot of the workspace before the first step, if changes are tracked. */
  baseline: z.string().optional(),
  /** A fingerprint of the protected files before the first step. */
  protectedFiles: z.object({ files: z.string(), rules: z.string() }).optional(),
  options: JsonObject,
  think: z.boolean().optional(),
  /** The model for as long as the conversation holds an image. */
  vision: z.string(),
  /** The models that are left to take over, in order, when the attempts run out. */
  escalate: z.array(z.string()).optional(),
  cut: Cut,
});
export type PinnedSettings = z.infer<typeof PinnedSettings>;

/** What a job's shell gets back after a pause, and what the model has to be told that it lost. */
const SavedShell = z.object({
  /** Default: the workspace. */
  directory: z.string().optional(),
  /** How the exported variables differ from the job's own. Null unsets one. */
  variables: z.record(z.string(), z.string().nullable()),
  /** The names of those that are too long for the log, or hold a secret. */
  unsaved: z.array(z.string()),
  /** The sandbox has processes or files, which end with it. */
  holdsMore: z.boolean(),
});
export type SavedShell = z.infer<typeof SavedShell>;

/** What a call's result holds for the loop alone. */
const ResultExtras = z.object({
  /** What a child job used. */
  usage: Usage.optional(),
  /** The job's result, if the call handed in a valid one. */
  submitted: z.object({ value: z.unknown() }).optional(),
  /** What is wrong with the result that the call handed in. */
  miss: z.string().optional(),
  /** The workspace file that the call read or wrote. */
  file: z.string().optional(),
  /** A data URL, for a model that can see. */
  image: z.string().optional(),
  /** Shown to the model after the output. */
  note: z.string().optional(),
  /** The shell's state, if the call changed it. */
  shell: SavedShell.optional(),
});
export type ResultExtras = z.infer<typeof ResultExtras>;

/**
 * The parts of events that the fold needs and readers never get. A worker leaves a job whose log
 * has a field that these schemas lack, so every field that was ever written has to stay in them.
 */
const PRIVATE_PARTS = {
  /** On the service: the request without its secrets, or a mark that it is in a file. */
  'job.queued': z.object({ request: z.union([JsonObject, z.string()]) }).optional(),
  'job.started': PinnedSettings,
  'message.added': z.object({ images: z.array(z.string()), interrupt: z.boolean() }),
  /** Has the cost of a reply that was not used. */
  'step.reset': z.object({ spent: Spent }).optional(),
  'model.replied': z.object({
    /** Why a call cannot be run, by call id. */
    defects: z.record(z.string(), z.string()),
    /** What the server attached to a call, by call id. */
    extras: z.record(z.string(), JsonObject),
    reasoning: Reasoning.optional(),
  }),
  'tool.started': z.object({ ticket: ChildTicket.optional() }),
  'tool.ended': ResultExtras,
  'action.resolved': z.object({
    always: z.boolean(),
    reason: z.string().optional(),
    output: z.string().optional(),
    failed: z.boolean().optional(),
  }),
  'check.ended': z.object({ feedback: z.string().optional() }),
  'context.changed': z.object({
    /** Added to the last tool result or feedback, which the model has not seen yet. */
    nudge: z.string().optional(),
    /** Tells the model why it has to go on working. */
    feedback: z.string().optional(),
    /** What was wrong with the model's result. */
    miss: z.string().optional(),
    cut: Cut.optional(),
    /** Offered from here on, in place of any of the same name. */
    tools: z.array(ToolSpec).optional(),
    withdrawn: z.array(z.string()).optional(),
    shell: SavedShell.optional(),
    /** What the summary cost. */
    spent: Spent.optional(),
  }),
} as const;

type PrivatePart<T> = T extends keyof typeof PRIVATE_PARTS
  ? z.infer<z.ZodObject<{ private: (typeof PRIVATE_PARTS)[T] }>>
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
      ...(privateParts[type] && { private: privateParts[type] }),
    }),
  ),
);

/** What an entry's model calls cost. */
export function spentBy(entry: NewEntry): z.infer<typeof Spent> | undefined {
  if (entry.type === 'context.changed' || entry.type === 'step.reset') return entry.private?.spent;
  return entry.type === 'model.replied' ? entry.data : undefined;
}

export function stampEntry(entry: NewEntry): LogEntry {
  return { ...entry, at: new Date().toISOString() };
}
