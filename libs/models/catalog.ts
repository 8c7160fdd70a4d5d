import type { JsonObject } from '#protocol';
import type { RetryPolicy } from './retry.js';

export const DEFAULT_PROVIDER = 'default';

export interface ProviderEntry {
  url: string;
  key?: string;
  maxConcurrent?: number;
  retry?: RetryPolicy;
}

export interface ModelEntry {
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
  providers: Record<string, ProviderEntry>;
  models: Record<string, ModelEntry>;
  defaultModel?: string;
  contextTokens?: number;
}

export function entryOf({ models }: Pick<Catalog, 'models'>, name: string): ModelEntry {
  const listed = Object.hasOwn(models, name) ? models[name] : undefined;
  return listed ?? { provider: DEFAULT_PROVIDER, id: name, toolProtocol: 'native', fallback: [] };
}

/** The model's fallbacks, then theirs, each once. */
export function fallbacksOf(catalog: Pick<Catalog, 'models'>, name: string): string[] {
  const chain = new Set([name]);
  for (const link of chain) for (const next of entryOf(catalog, link).fallback) chain.add(next);
  return [...chain].slice(1);
}
