export type { AgentCppHost } from './host.js';
export { toSessionRequest } from './names.js';
export { answerAgentCpp, refuse } from './routes.js';
