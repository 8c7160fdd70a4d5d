export {
  type Catalog,
  entryOf,
  fallbacksOf,
  type ModelEntry,
  type ProviderEntry,
} from './catalog.js';
export { transcribe } from './transcribe.js';
export type { ListedModel } from './listing.js';
export { connectModels, type Models, type ModelsOptions } from './models.js';

export type { AttemptReport } from './server.js';
export type { RetryPolicy } from './retry.js';
