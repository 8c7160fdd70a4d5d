import { z } from 'zod';
import { KeyName, ModelName, ModelOptions } from '#protocol';
import { ChannelsSection } from './channels.js';
import { ConfigError, type YamlFile } from './files.js';
import { KeysSection } from './keys.js';
import { gatherServers, MCP_KEYS } from './mcp-sections.js';
import {
  HttpHeaders,
  ModelApi,
  ModelKey,
  ModelUrl,
  numberFrom,
  oneOf,
  SandboxMode,
  Scalars,
  WindowTokens,
} from './scalars.js';

const FRAMING_HEADER =
  /^(content-(length|type)|transfer-encoding|connection|keep-alive|upgrade|expect)$/i;

const ProviderHeaders = HttpHeaders.superRefine((headers, context) => {
  for (const name of Object.keys(headers).filter((header) => FRAMING_HEADER.test(header))) {
    context.addIssue({ code: 'custom', path: [name], message: 'is set by errand' });
  }
});

const ProviderSettings = z.strictObject({
  url: ModelUrl,
  key: ModelKey.optional(),
  api: ModelApi.optional(),
  headers: ProviderHeaders.optional(),
  max_concurrent: numberFrom(1, 100_000).optional(),
});
export type ProviderSettings = z.infer<typeof ProviderSettings>;

/** In dollars for a million tokens. */
const Price = numberFrom(0, 1e6, 'number');

const ModelSettings = z.strictObject({
  provider: KeyName.default('default'),
  /** What the provider calls the model. By default it is the model's name here. */
  id: ModelName.optional(),
  context_tokens: WindowTokens.optional(),
  tool_protocol: oneOf('native', 'text').default('native'),
  fold_system: z.boolean().default(false),
  fallback: z.array(ModelName).max(8).default([]),
  options: ModelOptions.default({}),
  price: z
    .strictObject({
      input: Price,
      cached_input: Price.optional(),
      cache_write: Price.optional(),
      output: Price,
    })
    .optional(),
});
export type ModelSettings = z.infer<typeof ModelSettings>;

export const DEFAULT_MODEL_SETTINGS = ModelSettings.parse({});

const SandboxSection = z.strictObject({
  mode: SandboxMode.optional(),
  memory_mb: numberFrom(64, 1e7).default(2048),
  job_memory_mb: numberFrom(16, 1e7).optional(),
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

/** Single values are text at first, and are checked together with those of flags and variables. */
export const SingleValue = z
  .union([z.string(), z.array(z.string())], 'must be one value or a list')
  .optional();
const scalarKeys = Object.fromEntries(
  Object.keys(Scalars.shape).map((name) => [name, SingleValue]),
);

export const ConfigFile = z
  .strictObject({
    ...scalarKeys,
    sandbox: SandboxSection.prefault({}),
    routing: RoutingSection.prefault({}),
    keys: KeysSection.default({}),
    providers: z.record(KeyName, ProviderSettings).default({}),
    models: z.record(ModelName, ModelSettings).default({}),
    channels: ChannelsSection.default({}),
    ...MCP_KEYS,
  })
  .transform((file, context) => ({ ...file, mcp: gatherServers(file, context) }));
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

/** Refuses a provider or a fallback that is named but not defined. */
export function checkNames(file: YamlFile<ConfigFile>, providers: ConfigFile['providers']): void {
  const { models } = file.value;
  const refuse = (field: string[], missing: string): never => {
    throw new ConfigError(`${file.locate(field)}: ${field.join('.')}: there is no ${missing}.`);
  };
  // With no provider at all, errand starts a local one.
  const hasDefault = 'default' in providers || Object.keys(providers).length === 0;
  for (const [name, { provider, fallback }] of Object.entries(models)) {
    const isDefined = provider === 'default' ? hasDefault : Object.hasOwn(providers, provider);
    if (!isDefined) refuse(['models', name, 'provider'], `provider ${provider}`);
    const lost = hasDefault ? undefined : fallback.find((other) => !Object.hasOwn(models, other));
    if (lost) refuse(['models', name, 'fallback'], `model ${lost}`);
  }
}
