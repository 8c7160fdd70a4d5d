export { CONFIRMED_TOOLS, confirmations } from './confirmations.js';
export { ChatRefusal, refuse } from './refusal.js';
export { answerChat, answerConfirm, type Conversation } from './routes.js';
export { openTask, type Task } from './old-task.js';
export { submitWithTask } from './task.js';
export { pendingAction } from './translate.js';
