export {
  ChatRequest,
  inOrder,
  type Script,
  startScriptedModel,
  stepOf,
  type Turn,
} from '#scripted-model';
