export { answerAudio } from './audio.js';
export { removeOldRecordings } from './recordings.js';
export { ChatRefusal, refuse } from './refusal.js';
export { answerChat, answerConfirm, type ChatHost } from './routes.js';
export { type SubmittedJob, submitWithTask } from './task.js';
