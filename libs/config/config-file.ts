import { z } from 'zod';
import { KeyEntries } from './keys.js';
import { numberFrom, SandboxMode, Scalars } from './scalars.js';

const SandboxSection = z.strictObject({
  mode: SandboxMode.optional(),
  memory_mb: numberFrom(64, 1e7).default(2048),
  processes: numberFrom(8, 1e6).default(256),
  file_mb: numberFrom(1, 1e7).default(1024),
  read_only: z.array(z.string().min(1)).default([]),
});

/** Single values are checked later, together with those of flags and variables. */
const scalarKeys = Object.fromEntries(
  Object.keys(Scalars.shape).map((name) => [name, z.unknown().optional()]),
);

export const ConfigFile = z.strictObject({
  ...scalarKeys,
  sandbox: SandboxSection.prefault({}),
  keys: KeyEntries.default({}),
});
export type ConfigFile = z.infer<typeof ConfigFile>;
