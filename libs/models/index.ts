export type { Catalog, ModelEntry, ProviderEntry } from './catalog.js';
export type { ListedModel } from './listing.js';
export { connectModels, type Models, type ModelsOptions } from './models.js';

export type { AttemptReport } from './server.js';
