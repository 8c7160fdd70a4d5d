export { ChatRequest } from './request.js';
export {
  inOrder,
  type Script,
  type ScriptedModel,
  type ScriptedOptions,
  startScriptedModel,
  stepOf,
} from './server.js';
export { ReplyStream, type Turn } from './stream.js';
