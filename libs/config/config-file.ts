import { z } from 'zod';
import { KeysSection } from './keys.js';
import { McpServers } from './mcp.js';
import { Models, Providers } from './models.js';
import { numberFrom, SandboxMode, Scalars } from './scalars.js';

const SandboxSection = z.strictObject({
  mode: SandboxMode.optional(),
  memory_mb: numberFrom(64, 1e7).default(2048),
  processes: numberFrom(8, 1e6).default(256),
  file_mb: numberFrom(1, 1e7).default(1024),
  read_only: z.array(z.string().min(1)).default([]),
});

const RoutingSection = z.strictObject({
  enabled: Scalars.shape.routing.optional(),
  code: Scalars.shape.model,
  chat: Scalars.shape.model,
  vision: Scalars.shape.model,
});

/** Single values are checked later, together with those of flags and variables. */
const scalarKeys = Object.fromEntries(
  Object.keys(Scalars.shape).map((name) => [name, z.unknown().optional()]),
);

export const ConfigFile = z.strictObject({
  ...scalarKeys,
  sandbox: SandboxSection.prefault({}),
  routing: RoutingSection.prefault({}),
  keys: KeysSection.default({}),
  providers: Providers.default({}),
  models: Models.default({}),
  mcp: McpServers.default({}),
});
export type ConfigFile = z.infer<typeof ConfigFile>;

/** Gives a file's single values by their setting names, including those inside sections. */
export function flattenScalars({ sandbox, routing, ...rest }: ConfigFile): Record<string, unknown> {
  return {
    code_model: routing.code,
    chat_model: routing.chat,
    vision_model: routing.vision,
    ...rest,
    sandbox: sandbox.mode,
    routing: routing.enabled,
  };
}
