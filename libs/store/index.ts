export { answerAction } from './actions.js';
export { childrenOf } from './children.js';
export { type Consumer, consumeJobs, LEASE_SHARE } from './consumer.js';
export { consumeDistillations, requestDistillation } from './distillations.js';
export { type EventFrame, followEvents } from './follow.js';
export type { Hold } from './hold.js';
export { workspacesFolder } from './layout.js';
export { openStore } from './open.js';
export { linger } from './parking.js';
export { openPatch } from './patches.js';
export { cancelJob, countJobs, getJob, type JobSnapshot, listJobs } from './queries.js';
export { durabilityWarnings } from './redis-settings.js';
export {
  createSession,
  deleteSession,
  eraseIfGone,
  findSession,
  listSessions,
  otherSessions,
  type StoredSession,
  useSession,
} from './sessions.js';
export type { Store } from './store.js';
export { submitJob, type Submitted } from './submit.js';
export { issueToken, keyOfToken } from './tokens.js';
export { countRequest, DAY_MS, readUsage, recordUsage } from './usage.js';
export { hasReached, waitForJob } from './wait.js';
export { consumeWebhooks, type Deliver } from './webhooks.js';
