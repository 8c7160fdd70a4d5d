export { expiryEntry, type Settlement, settleAction } from './answers.js';
export { approvalUnder, matchesWildcard } from './approvals.js';
export { closeOpenCalls } from './calls.js';
export {
  applyCut,
  closeUnfinishedJobs,
  holdsImage,
  joinConversation,
  promptMessage,
} from './context.js';
export * from './entries.js';
export { apply, type EndedCall, fold, type RunState, requireStart } from './fold.js';
export { describeJob, endedJob, type JobFacts, Progress, progressOf } from './job.js';
export { runLoop } from './loop.js';
export * from './model.js';
export { OUTCOME_UNKNOWN, RECALL_TOOL, RESULT_ACCEPTED, RESULT_TOOL } from './prompts.js';
export * from './run.js';
export { describeSummary, LenientSummary, summarise } from './summary.js';
export * from './tool.js';
