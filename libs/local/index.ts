export { INSTANCE, makeScratch, stateFolder } from './instance.js';
export { type Local, type LocalOptions, openLocal } from './local.js';
