export { type Checkout, cloneRepo } from './clone.js';
export { patchPath, snapshot, writeDiff } from './diff.js';
export { globProblem } from './globs.js';
export { changedSince, type Fingerprint, fingerprint } from './protect.js';
export { RepoError, type Site } from './site.js';
export type { RepoSource } from './source.js';
export type { Change } from './trees.js';
