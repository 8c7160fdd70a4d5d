export { ChatRefusal, refuse } from './refusal.js';
export { openTask } from './old-task.js';
export { answerChat, answerConfirm, type ChatHost } from './routes.js';
export { submitWithTask } from './task.js';
