export { type Catalog, resolveModel, listFallbacks } from './catalog.js';
export { findApi, listSecrets } from './endpoint.js';
export { connectModels, type Models } from './models.js';
export type { RetryPolicy } from './retry.js';
export type { AttemptReport, ModelsOptions } from './server.js';
export { transcribe } from './transcribe.js';
