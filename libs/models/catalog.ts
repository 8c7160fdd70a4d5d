import type { JsonObject } from '#protocol';
import type { RetryPolicy } from './retry.js';

export const DEFAULT_PROVIDER = 'default';

export interface ProviderConfig {
  url: string;
  key?: string;
  maxConcurrent?: number;
  retry?: RetryPolicy;
}

export interface ModelConfig {
  provider: string;
  /** What the provider calls the model. */
  id: string;
  contextTokens?: number;
  toolProtocol: 'native' | 'text';
  foldSystem?: boolean;
  fallback: string[];
  options?: JsonObject;
  /** In dollars for a million tokens. */
  price?: { input: number; cached_input?: number; output: number };
}

export interface Catalog {
  providers: Record<string, ProviderConfig>;
  models: Record<string, ModelConfig>;
  defaultModel?: string;
  contextTokens?: number;
}

/** A name that the catalog does not list is a model of the default provider. */
export function entryOf({ models }: Pick<Catalog, 'models'>, name: string): ModelConfig {
  const listed = Object.hasOwn(models, name) ? models[name] : undefined;
  return listed ?? { provider: DEFAULT_PROVIDER, id: name, toolProtocol: 'native', fallback: [] };
}

/** The model's fallbacks, then theirs, each once. */
export function fallbacksOf(catalog: Pick<Catalog, 'models'>, name: string): string[] {
  const chain = new Set([name]);
  for (const link of chain) for (const next of entryOf(catalog, link).fallback) chain.add(next);
  return [...chain].slice(1);
}
