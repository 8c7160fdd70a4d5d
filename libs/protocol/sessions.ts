import { z } from 'zod';
import { SessionName, Timestamp } from './names.js';
import { Usage } from './usage.js';

/** The longest that a request waits for a copy of a session. */
export const COPY_SECONDS = 600;

export const MAX_TITLE_CHARS = 200;

export const FromSession = SessionName.optional().describe(
  'The new session starts as a copy of it',
);

export const SessionRequest = z
  .strictObject({
    name: SessionName.optional(),
    title: z
      .string()
      .max(MAX_TITLE_CHARS)
      .regex(/\S/, 'must not be blank')
      .refine((title) => title.isWellFormed(), 'must be valid text')
      .optional()
      .describe('For people. The chat lists the sessions that have one'),
    ttl_seconds: z
      .int()
      .min(1)
      .max(315_360_000)
      .nullable()
      .optional()
      .describe('Idle time until the session is erased; null keeps it'),
    distill: z.boolean().optional(),
    from_session: FromSession,
  })
  .meta({ id: 'SessionRequest' });
export type SessionRequest = z.infer<typeof SessionRequest>;

export const Session = z
  .object({
    id: z.string().describe('Differs between two sessions that had the same name'),
    name: z.string(),
    title: z.string().nullable().default(null),
    key: z.string().optional().describe('In a list for every key: whose it is'),
    ttl_seconds: z.int().nullable(),
    distill: z.boolean(),
    active_job: z.string().nullable().describe('The first job in its line'),
    usage: Usage.nullable()
      .default(null)
      .describe('Of its jobs and summaries. Null if it was made before errand counted this'),
    created_at: Timestamp,
    used_at: Timestamp,
    cleared_at: Timestamp.nullable().default(null).describe('When its memory was last erased'),
  })
  .meta({ id: 'Session' });
export type Session = z.infer<typeof Session>;

export const UNKNOWN_MEDIA_TYPE = 'application/octet-stream';

export const FOLDER_MEDIA_TYPE = 'inode/directory';

export const WorkspaceFile = z
  .object({
    path: z.string(),
    size: z.int(),
    modified_at: Timestamp,
    media_type: z.string().default(UNKNOWN_MEDIA_TYPE).describe('By its name, such as text/csv'),
  })
  .meta({ id: 'File' });
export type WorkspaceFile = z.infer<typeof WorkspaceFile>;
