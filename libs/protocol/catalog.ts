import { z } from 'zod';

export const AgentInfo = z
  .object({ name: z.string(), description: z.string().nullable(), model: z.string().nullable() })
  .meta({ id: 'Agent' });
export type AgentInfo = z.infer<typeof AgentInfo>;

export const ModelInfo = z.object({ name: z.string() }).meta({ id: 'Model' });
export type ModelInfo = z.infer<typeof ModelInfo>;
