import { DEFAULT_MODEL_SETTINGS, type ModelSettings, type ProviderSettings } from '#config';
import type { RetryPolicy } from './retry.js';

export const DEFAULT_PROVIDER = 'default';

export type ModelConfig = ModelSettings & { id: string };
export type ProviderConfig = ProviderSettings & { retry?: RetryPolicy };

export interface Catalog {
  providers: Record<string, ProviderConfig>;
  models: Record<string, ModelSettings>;
  defaultModel?: string;
  contextTokens?: number;
}

/** A name that the catalog does not list is a model of the default provider. */
export function resolveModel({ models }: Pick<Catalog, 'models'>, name: string): ModelConfig {
  const listed = Object.hasOwn(models, name) ? models[name] : undefined;
  return { ...(listed ?? DEFAULT_MODEL_SETTINGS), id: listed?.id ?? name };
}

/** The model's fallbacks, then theirs, each once. */
export function listFallbacks(catalog: Pick<Catalog, 'models'>, name: string): string[] {
  const chain = new Set([name]);
  for (const link of chain)
    for (const next of resolveModel(catalog, link).fallback) chain.add(next);
  return [...chain].slice(1);
}
