export { type A2aHost, answerCard } from './card.js';
export { refuse } from './refusal.js';
export { answerA2a, findAgent, isCancel } from './server.js';
