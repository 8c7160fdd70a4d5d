export { Caller } from './key.guard.js';
