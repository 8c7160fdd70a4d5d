export { INSTANCE, isAlive, stateFolder } from '#local';
export { openScratch } from '../local/services.js';
