import { z } from 'zod';
import { ToolCall } from './calls.js';

const Notes = z.array(z.string());

/** What is worth keeping of a conversation, as in summary.json. */
export const Summary = z.object({
  decisions: Notes,
  constraints: Notes,
  pending: Notes,
  failed_approaches: Notes,
  created_at: z.string(),
});
export type Summary = z.infer<typeof Summary>;

/** An entry of semantic.json. */
export const Lesson = z.object({
  id: z.string(),
  type: z.string().describe('error_pattern or solution'),
  summary: z.string(),
  tags: z.array(z.string()),
  createdAt: z.string(),
  context: z.record(z.string(), z.string()).nullable(),
  count: z.int().min(1),
  lastSeen: z.string(),
});
export type Lesson = z.infer<typeof Lesson>;

/** An entry of exact.json. */
export const RecentStep = z.object({
  step: z.int(),
  type: z.string().describe('success or error'),
  content: z.string(),
  toolName: z.string().nullable(),
  ts: z.string(),
});
export type RecentStep = z.infer<typeof RecentStep>;

export const SessionMemory = z
  .object({
    summary: Summary.nullable(),
    summary_status: z
      .enum(['updating', 'current', 'behind'])
      .default('behind')
      .describe('Whether the summary covers every message, or else whether an update is under way'),
    lessons: z.array(Lesson),
    recent: z.array(RecentStep),
  })
  .meta({ id: 'Memory' });
export type SessionMemory = z.infer<typeof SessionMemory>;

export const SessionMessage = z
  .object({
    id: z.string().describe('msg_1, msg_2… in the order of the conversation'),
    job: z.string().nullable().describe('Null if another program wrote the message'),
    role: z.enum(['user', 'assistant', 'tool']),
    text: z.string(),
    images: z.array(z.string()).optional().describe("Data URLs, of a user's message or a result"),
    tool_calls: z.array(ToolCall).optional(),
    call_id: z.string().optional().describe("Of a tool's result"),
  })
  .meta({ id: 'Message' });
export type SessionMessage = z.infer<typeof SessionMessage>;
