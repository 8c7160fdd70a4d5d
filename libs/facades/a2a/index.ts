export { type A2aHost, answerCard } from './card.js';
export { refuse } from './refusal.js';
export { answerA2a, findAgent } from './server.js';
