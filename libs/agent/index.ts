export * from './answers.js';
export { namesBinding } from './approvals.js';
export { closeOpenCalls } from './calls.js';
export * from './context.js';
export * from './entries.js';
export * from './fold.js';
export * from './job.js';
export * from './kept-request.js';
export { runLoop } from './loop.js';
export * from './model.js';
export * from './next-request.js';
export * from './outage.js';
export { OUTCOME_UNKNOWN, RECALL_TOOL, RESULT_ACCEPTED, RESULT_TOOL } from './prompts.js';
export * from './rules.js';
export * from './run.js';
export {
  dropUnread,
  isInterrupted,
  listUndelivered,
  type MessageEntry,
  messageEntry,
} from './steering.js';
export { SUBJECT_ARGUMENTS } from './subjects.js';
export {
  describeSummary,
  emptySummary,
  LenientSummary,
  MAX_NOTES,
  NOTE_CHARS,
  summarise,
} from './summary.js';
export * from './tool.js';
