export { ChatRequest } from './request.js';
export {
  inOrder,
  type Script,
  type ScriptedModel,
  type ScriptedOptions,
  startScriptedModel,
  stepOf,
} from './server.js';
export { type Turn } from './stream.js';
