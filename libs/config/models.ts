import { z } from 'zod';
import { KeyName, ModelName, ModelOptions } from '#protocol';
import { ModelKey, ModelUrl, numberFrom, oneOf, WindowTokens } from './scalars.js';

const ProviderEntry = z
  .strictObject({
    url: ModelUrl,
    key: ModelKey.optional(),
    max_concurrent: numberFrom(1, 100_000).optional(),
  })
  .transform(({ max_concurrent, ...rest }) => ({ ...rest, maxConcurrent: max_concurrent }));

export const Providers = z.record(KeyName, ProviderEntry);
export type Providers = z.infer<typeof Providers>;

/** In dollars for a million tokens. */
const Price = numberFrom(0, 1e6, 'number');

const ModelEntry = z.strictObject({
  provider: KeyName.default('default'),
  id: ModelName.optional(),
  context_tokens: WindowTokens.optional(),
  tool_protocol: oneOf('native', 'text').default('native'),
  fold_system: z.boolean().default(false),
  fallback: z.array(ModelName).max(8).default([]),
  options: ModelOptions.default({}),
  price: z.strictObject({ input: Price, cached_input: Price.optional(), output: Price }).optional(),
});

export const Models = z.record(ModelName, ModelEntry).transform((entries) =>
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

/** The first name that leads nowhere, as a place in the file and a message. */
export function danglingName(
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
