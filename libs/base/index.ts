// These helpers need nothing of Node. The folders, such as `#base/disk`, hold those that do.
export * from './errors.js';
export * from './fair-queue.js';
export * from './json.js';
export * from './ids.js';
export { LargeInteger, markIntegers, reviveIntegers, unmarkIntegers } from './large-integers.js';
export * from './markdown.js';
export * from './memoize.js';
export * from './retry-after.js';
export * from './signals.js';
export * from './text.js';
