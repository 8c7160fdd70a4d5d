// These helpers need nothing of Node. `#base/disk` and `#base/telemetry` hold those that do.
export * from './errors.js';
export * from './json.js';
export * from './ids.js';
export * from './signals.js';
export * from './text.js';
