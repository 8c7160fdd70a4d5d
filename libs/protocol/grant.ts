import { z } from 'zod';
import { Policy, StandingAnswers } from './actions.js';

/** What a job that delegated could do. */
const Rights = z.object({
  agent: z.string(),
  usable: z.array(z.string()),
  policy: Policy,
  standing: StandingAnswers,
  network: z.array(z.string()),
  recall: z.enum(['session', 'key']),
});

/** The bounds that a job gets from its key and its parents. No caller can set them. */
export const Grant = z.object({
  agents: z.array(z.string()).optional(),
  models: z.array(z.string()).optional(),
  /** The key has a cap in dollars, which a model without a price would slip past. */
  needsPrice: z.boolean().default(false),
  /** From the first job down to the parent. */
  ancestors: z.array(Rights).default([]),
});
export type Grant = z.infer<typeof Grant>;
