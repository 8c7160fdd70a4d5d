import { z } from 'zod';
import { JsonObject, Timestamp, ToolPattern } from './names.js';

export const Approval = z.enum(['allow', 'ask', 'deny']);
export type Approval = z.infer<typeof Approval>;

const MAX_RULES = 100;

export function rulesOf(approval: z.ZodType<Approval>): z.ZodType<Record<string, Approval>> {
  return z
    .record(ToolPattern, approval)
    .refine(
      (rules) => Object.keys(rules).length <= MAX_RULES,
      `must have at most ${MAX_RULES} rules`,
    )
    .meta({ maxProperties: MAX_RULES });
}

export const Approvals = rulesOf(Approval);
export type Approvals = z.infer<typeof Approvals>;

/** Answers that last for a session, by exact tool name. */
export const StandingAnswers = z.record(z.string(), z.enum(['allow', 'deny']));
export type StandingAnswers = z.infer<typeof StandingAnswers>;

export const Action = z
  .object({
    id: z.string(),
    type: z.literal('approval'),
    call_id: z.string(),
    name: z.string(),
    arguments: JsonObject,
    expires_at: Timestamp,
  })
  .meta({ id: 'Action' });
export type Action = z.infer<typeof Action>;

export const ActionAnswer = z
  .strictObject({
    decision: z.enum(['allow', 'allow_always', 'reject', 'never']),
    reason: z.string().max(4000).optional().describe('Told to the model with a refusal'),
  })
  .meta({ id: 'ActionAnswer' });
export type ActionAnswer = z.infer<typeof ActionAnswer>;
