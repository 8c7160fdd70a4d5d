export { closeOpenCalls } from './calls.js';
export * from './entries.js';
export { apply, fold, type RunState } from './fold.js';
export { runLoop } from './loop.js';
export { randomId } from './random-id.js';
export * from './types.js';
export { matchesWildcard } from './wildcard.js';
