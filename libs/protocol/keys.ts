import { z } from 'zod';
import type { Abortable, CreateOptions, ListOptions } from './errand.js';
import { KeyName, ModelName, Timestamp } from './names.js';

/** The keys of a service. Only a key with `manage` may use this. */
export interface Keys {
  /**
   * Refuses a name that was ever used. errand keeps no secret, so a repeat with the same idempotency
   * key gives the same key with one more secret.
   */
  create(request: KeyRequest, options?: CreateOptions): Promise<CreatedKey>;
  /** By name. */
  list(filter?: KeyFilter): AsyncIterable<Key>;
  /** Cancels the key's jobs, ends its streams and pauses its schedules. Its data stays. */
  revoke(name: string, options?: Abortable): Promise<Key>;
}

export interface KeyFilter extends ListOptions {
  /** The keys that have been revoked, in place of those in force. */
  revoked?: boolean;
}

function wholeNumber(min: number, max: number): z.ZodNumber {
  const error = `must be a whole number from ${min} to ${max}`;
  return z.int({ error }).min(min, error).max(max, error);
}

const USD_RULE = 'must be a number from 0 to 1000000000';

/** A limit that is not set is left out. */
export const KeyLimits = z
  .object({
    max_running: wholeNumber(1, 1e6),
    max_queued: wholeNumber(1, 1e9),
    requests_per_minute: wholeNumber(1, 1e6),
    tokens_per_day: wholeNumber(0, 1e15),
    usd_per_day: z.number({ error: USD_RULE }).min(0, USD_RULE).max(1e9, USD_RULE),
    disk_mb: wholeNumber(1, 1e9),
    max_schedules: wholeNumber(0, 10_000),
    ticks_per_hour: wholeNumber(1, 1e6),
  })
  .partial();
export type KeyLimits = z.infer<typeof KeyLimits>;

const Rights = z.object({
  name: KeyName,
  admin: z.boolean().describe("It may read the metrics, the status and every key's things"),
  manage: z.boolean().describe('An admin that may also act for other keys, and manage keys'),
  agents: z.array(KeyName).min(1).optional().describe('Default: any'),
  models: z.array(ModelName).min(1).optional().describe('Default: any'),
});

export const KeyRequest = z
  .strictObject({
    ...Rights.partial({ admin: true, manage: true }).shape,
    ...KeyLimits.shape,
    agents: z.array(KeyName).min(1).max(100).optional().describe('Default: any'),
    models: z.array(ModelName).min(1).max(100).optional().describe('Default: any'),
    webhook_secret: z
      .union([z.string().max(1000), z.array(z.string().max(200))])
      .optional()
      .describe('Signs its webhooks; never shown'),
  })
  .refine(({ admin, manage }) => !manage || admin !== false, {
    path: ['manage'],
    message: 'does not go with admin: false',
  })
  .meta({ id: 'KeyRequest', example: { name: 'ci', usd_per_day: 20 } });
export type KeyRequest = z.infer<typeof KeyRequest>;

export const Key = Rights.extend({
  ...KeyLimits.shape,
  source: z.enum(['config', 'api']),
  created_at: Timestamp.nullable().describe('Null for a key from the config'),
  created_by: z.string().nullable(),
  revoked_at: Timestamp.nullable(),
  revoked_by: z.string().nullable(),
}).meta({ id: 'Key' });
export type Key = z.infer<typeof Key>;

export const CreatedKey = Key.extend({ secret: z.string().describe('Shown only now') }).meta({
  id: 'CreatedKey',
});
export type CreatedKey = z.infer<typeof CreatedKey>;

export const LocalPage = z.object({
  folder: z.string(),
  layout: z.enum(['chat', 'lean']),
  quiet: z.boolean().describe('Steps and calls are not to be shown'),
});
export type LocalPage = z.infer<typeof LocalPage>;

export const Me = Rights.extend({
  limits: KeyLimits,
  remaining: z.record(z.string(), z.number()).describe('What is left of each of its limits'),
  local: LocalPage.optional().describe('Only from errand --ui and --leanui'),
}).meta({ id: 'Me' });
export type Me = z.infer<typeof Me>;
