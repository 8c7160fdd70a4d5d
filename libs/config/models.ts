import { z } from 'zod';
import { KeyName, ModelName, ModelOptions } from '#protocol';
import { ModelKey, ModelUrl, numberFrom, oneOf, WindowTokens } from './scalars.js';

const ProviderSettings = z
  .strictObject({
    url: ModelUrl,
    key: ModelKey.optional(),
    max_concurrent: numberFrom(1, 100_000).optional(),
  })
  .transform(({ max_concurrent, ...rest }) => ({ ...rest, maxConcurrent: max_concurrent }));

export const Providers = z.record(KeyName, ProviderSettings);
export type Providers = z.infer<typeof Providers>;

/** In dollars for a million tokens. */
const Price = numberFrom(0, 1e6, 'number');

const ModelSettings = z.strictObject({
  provider: KeyName.default('default'),
  id: ModelName.optional(),
  context_tokens: WindowTokens.optional(),
  tool_protocol: oneOf('native', 'text').default('native'),
  fold_system: z.boolean().default(false),
  fallback: z.array(ModelName).max(8).default([]),
  options: ModelOptions.default({}),
  price: z.strictObject({ input: Price, cached_input: Price.optional(), output: Price }).optional(),
});

export const Models = z.record(ModelName, ModelSettings).transform((entries) =>
  Object.fromEntries(
    Object.entries(entries).map(([name, entry]) => [
      name,
      {
        provider: entry.provider,
        id: entry.id ?? name,
        contextTokens: entry.context_tokens,
        toolProtocol: entry.tool_protocol,
        foldSystem: entry.fold_system,
        fallback: entry.fallback,
        options: entry.options,
        price: entry.price,
      },
    ]),
  ),
);
export type Models = z.infer<typeof Models>;

/** Finds a provider or a fallback that is named but not defined. */
export function findDanglingName(
  models: Models,
  providers: Providers,
): { path: PropertyKey[]; message: string } | undefined {
  // With no provider at all, errand starts a local one.
  const hasDefault = 'default' in providers || Object.keys(providers).length === 0;
  for (const [name, { provider, fallback }] of Object.entries(models)) {
    if (provider === 'default' ? !hasDefault : !Object.hasOwn(providers, provider)) {
      return { path: ['models', name, 'provider'], message: `there is no provider ${provider}` };
    }
    const lost = hasDefault ? undefined : fallback.find((other) => !Object.hasOwn(models, other));
    if (lost) return { path: ['models', name, 'fallback'], message: `there is no model ${lost}` };
  }
  return undefined;
}
