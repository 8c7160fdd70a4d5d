import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import { Approval, HostEntry, LimitRequest, ModelName, rulesOf, ToolPattern } from '#protocol';
import { ConfigError } from './error.js';
import { oneOf } from './scalars.js';
import { readTextFile } from './text-file.js';
import { type LookUp, readYamlFile } from './yaml-file.js';

const AgentFile = z.strictObject({
  description: z.string().max(1000).optional(),
  instructions: z.string().optional(),
  instructions_file: z.string().min(1).optional(),
  model: ModelName.optional(),
  tools: z.array(ToolPattern).max(1000).optional(),
  approvals: rulesOf(oneOf(...Approval.options)).default({}),
  yolo: z.boolean().default(false),
  recall: oneOf('session', 'key').default('session'),
  network: z.array(HostEntry).max(1000).default([]),
  limits: LimitRequest.default({}),
});

export interface Agent extends Omit<z.infer<typeof AgentFile>, 'instructions_file'> {
  name: string;
  /** The files that it was read from. */
  files: string[];
}

export const BUILT_IN_AGENT: Agent = { ...AgentFile.parse({}), name: 'default', files: [] };

export function readAgentFile(name: string, file: string, lookUp: LookUp): Agent {
  // A persona is the user's own words, and may well hold `${…}`.
  const { value, placeOf } = readYamlFile(file, AgentFile, lookUp, ['instructions']);
  const { instructions_file, ...agent } = value;
  if (instructions_file === undefined) return { ...agent, name, files: [file] };
  if (agent.instructions !== undefined) {
    const place = placeOf(['instructions_file']);
    throw new ConfigError(`${place}: set instructions or instructions_file, not both.`);
  }
  const persona = resolve(dirname(file), instructions_file);
  return { ...agent, name, instructions: readTextFile(persona), files: [file, persona] };
}
