import { DEFAULT_PROVIDER } from './catalog.js';
import { connectModels, type Models, type ModelsOptions } from './models.js';

export interface ProviderOptions extends ModelsOptions {
  url: string;
  key: string | undefined;
  model: string | undefined;
}

export type Provider = Models;

/** A catalog of one server. */
export function connectProvider({ url, key, model, ...options }: ProviderOptions): Provider {
  const providers = { [DEFAULT_PROVIDER]: { url, key } };
  return connectModels({ providers, models: {}, defaultModel: model }, options);
}
