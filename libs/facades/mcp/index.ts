export { refuse } from './refusal.js';
export { answerMcp, type McpHost } from './server.js';
