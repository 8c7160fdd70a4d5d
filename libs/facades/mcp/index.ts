export { refuse } from './refusal.js';
export { answerMcp, isCancel, type McpHost } from './server.js';
