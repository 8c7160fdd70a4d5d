import { z } from 'zod';

const megabytes = z.int();

export const ChannelStatus = z
  .object({
    name: z.string(),
    type: z.string().describe('telegram or wechat'),
    key: z.string(),
    state: z
      .enum(['running', 'failing', 'stopped'])
      .describe('A failing one is being tried again. A stopped one has no worker'),
    worker: z.string().nullable(),
    problem: z.string().nullable(),
  })
  .meta({ id: 'ChannelStatus' });
export type ChannelStatus = z.infer<typeof ChannelStatus>;

export const ServiceStatus = z
  .object({
    workers: z
      .array(z.object({ name: z.string(), slots: z.int() }))
      .nullable()
      .describe('The live ones. Null while Redis is away'),
    jobs: z
      .object({ queued: z.int(), running: z.int(), waiting: z.int() })
      .nullable()
      .describe('Of all keys. Null while Redis is away'),
    providers: z
      .array(z.object({ name: z.string(), down: z.boolean().describe('One of its models is') }))
      .nullable()
      .describe('Null while Redis is away'),
    channels: z.array(ChannelStatus).nullable().default(null).describe('Null while Redis is away'),
    redis: z.object({
      ready: z.boolean(),
      used_mb: megabytes.nullable(),
      max_mb: megabytes.nullable().describe('Null if it has no limit, or does not tell'),
      warnings: z.array(z.string()),
    }),
    disk: z.object({
      free_mb: megabytes,
      min_free_mb: z.number(),
      low: z.boolean().describe('Writes are refused, for lack of bytes or inodes'),
    }),
    config_error: z
      .string()
      .nullable()
      .describe('Why the last edit to the config file is not in force in this process'),
  })
  .meta({ id: 'Status' });
export type ServiceStatus = z.infer<typeof ServiceStatus>;
