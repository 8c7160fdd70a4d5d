export { distill } from './distill.js';
export { configuredModels, listModels, openModels } from './models.js';
export { rememberRun } from './remember.js';
export { openRouter, profileSettingsOf, rulesOptionsOf } from './router.js';
export { runJob, type RunOptions } from './run.js';
export { openServices, type Services } from './services.js';
export { policyOf } from './start.js';
