export { ConfigError } from './error.js';
export { type ApiKey, digestOf, generatedKey, mergeKeys, newSecret } from './keys.js';
export { loadSettings, type Settings } from './load.js';
export { readTextFile } from './text-file.js';
