export { ChatRefusal, refuse } from './refusal.js';
export { answerChat, answerConfirm, type ChatHost } from './routes.js';
export { submitWithTask } from './task.js';
