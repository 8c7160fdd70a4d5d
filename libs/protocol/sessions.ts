import { z } from 'zod';
import { SessionName, Timestamp } from './names.js';

export const SessionRequest = z
  .strictObject({
    name: SessionName.optional(),
    ttl_seconds: z
      .int()
      .min(1)
      .max(315_360_000)
      .nullable()
      .optional()
      .describe('Idle time until the session is erased; null keeps it'),
    distill: z.boolean().optional(),
  })
  .meta({ id: 'SessionRequest' });
export type SessionRequest = z.infer<typeof SessionRequest>;

export const Session = z
  .object({
    id: z.string().describe('Differs between two sessions that had the same name'),
    name: z.string(),
    ttl_seconds: z.int().nullable(),
    distill: z.boolean(),
    active_job: z.string().nullable().describe('The oldest job that has not ended'),
    created_at: Timestamp,
    used_at: Timestamp,
  })
  .meta({ id: 'Session' });
export type Session = z.infer<typeof Session>;

export const WorkspaceFile = z
  .object({ path: z.string(), size: z.int(), modified_at: Timestamp })
  .meta({ id: 'File' });
export type WorkspaceFile = z.infer<typeof WorkspaceFile>;
