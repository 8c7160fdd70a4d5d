export type { Children } from './delegate.js';
export { distill } from './distill.js';
export { finishRun } from './finish.js';
export { configuredModels, listModels, openModels } from './models.js';
export { listAgents } from './permissions.js';
export { openRouter, profileSettingsOf, rulesOptionsOf } from './router.js';
export { runJob, type RunOptions } from './run.js';
export { openServices, type Services } from './services.js';
export { vetRequest } from './validate.js';
