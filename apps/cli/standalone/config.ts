export * from '../local/config.js';
export { showWarning as warnOf, warn } from '../terminal/output.js';
