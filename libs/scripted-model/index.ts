export { ChatRequest } from './request.js';
export { inOrder, type Script, startScriptedModel, stepOf } from './server.js';
export type { Turn } from './stream.js';
