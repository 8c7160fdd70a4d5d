export type { Catalog, ModelEntry, ProviderEntry } from './catalog.js';
export type { ListedModel } from './listing.js';
export { connectModels, type Models, type ModelsOptions } from './models.js';
export { connectProvider, type Provider, type ProviderOptions } from './provider.js';
export { RESERVED_OPTIONS } from './request-body.js';
export type { AttemptReport } from './server.js';
