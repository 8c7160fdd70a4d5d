export { rememberRun } from './remember.js';
export { runJob, type RunOptions, type Services } from './run.js';
