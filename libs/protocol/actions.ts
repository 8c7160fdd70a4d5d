import { z } from 'zod';
import { atMost, IdempotencyKey, JsonObject, Timestamp } from './names.js';

export const Approval = z.enum(['allow', 'ask', 'deny']);
export type Approval = z.infer<typeof Approval>;

/** A tool's name and, in brackets, a command or a path. Both take `*` as a wildcard. */
const RuleName = z
  .string()
  .regex(
    new RegExp(String.raw`^[\w*-]{1,64}(\([^\x00-\x1f]{1,500}\))?$`),
    'must be a tool name, with * as a wildcard, or have the form sh(git push*)',
  )
  .refine((name) => name.isWellFormed(), 'must be valid text');

export function approvalRulesSchema(
  approval: z.ZodType<Approval>,
): z.ZodType<Record<string, Approval>> {
  return atMost(100, 'rules', z.record(RuleName, approval));
}

export const Approvals = approvalRulesSchema(Approval);
export type Approvals = z.infer<typeof Approvals>;

/** Answers that last for a session, by exact tool name or by the name of a rule on a subject. */
export const StandingAnswers = z.record(z.string(), z.enum(['allow', 'deny']));
export type StandingAnswers = z.infer<typeof StandingAnswers>;

/** The job's rules replace the defaults, and can only tighten the agent's. */
export const Policy = z.object({ agent: Approvals, job: Approvals, defaults: Approvals });
export type Policy = z.infer<typeof Policy>;

export const Action = z
  .object({
    id: z.string(),
    type: z.enum(['approval', 'tool']),
    call_id: z.string(),
    name: z.string(),
    arguments: JsonObject,
    rules: z
      .array(z.string())
      .optional()
      .describe('The rules that ask, if one is on a command or a path. Empty if that was unclear'),
    expires_at: Timestamp,
  })
  .meta({ id: 'Action' });
export type Action = z.infer<typeof Action>;

/** What `allow_always` and `never` stand for: the rules on a subject that ask, or else the tool. */
export function listAnsweredRules({ name, rules }: Pick<Action, 'name' | 'rules'>): string[] {
  return rules?.filter((rule) => rule !== name) ?? [name];
}

/** An open action of a job that was delegated to, at any depth. */
export const ChildAction = Action.extend({
  job: z.string().describe('The job at which it is answered'),
}).meta({ id: 'ChildAction' });
export type ChildAction = z.infer<typeof ChildAction>;

export const ActionOutcome = z.enum(['allowed', 'rejected', 'answered', 'expired']);
export type ActionOutcome = z.infer<typeof ActionOutcome>;

export const ActionAnswer = z
  .strictObject({
    decision: z
      .enum(['allow', 'allow_always', 'reject', 'never'])
      .optional()
      .describe('For an approval'),
    reason: z.string().max(4000).optional().describe('Told to the model with a refusal'),
    output: z.string().max(1_000_000).optional().describe("For a call of the caller's tool"),
    error: z.boolean().optional().describe('The output tells of a failure'),
    answer_id: IdempotencyKey.optional().describe('Your own name for it, shown in action.resolved'),
  })
  .superRefine(({ decision, reason, output, error }, context) => {
    const misplaced = decision ? { output, error } : { reason };
    const [stray] = Object.entries(misplaced).find(([, value]) => value !== undefined) ?? [];
    const refuse = (field: string, message: string): void =>
      context.addIssue({ code: 'custom', path: [field], message });
    if (!decision && output === undefined) refuse('decision', 'is required, or else output');
    else if (stray) refuse(stray, `does not go with ${decision ? 'decision' : 'output'}`);
  })
  .meta({ id: 'ActionAnswer' });
export type ActionAnswer = z.infer<typeof ActionAnswer>;
