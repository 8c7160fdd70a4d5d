export { createCompletion } from './chat.js';
export { createConversation, deleteConversation, getConversation } from './conversations.js';
export { refuse } from './errors.js';
export { listInputItems } from './input-items.js';
export { getModel, listModels } from './models.js';
export { cancelResponse, createResponse, deleteResponse, getResponse } from './responses.js';
