export { answerAction } from './actions.js';
export { type Consumer, consumeJobs, LEASE_SHARE } from './consumer.js';
export { consumeDistillations, requestDistillation } from './distillations.js';
export { type EventFrame, followEvents } from './follow.js';
export type { Hold } from './hold.js';
export { workspacesFolder } from './layout.js';
export { openStore } from './open.js';
export { linger } from './parking.js';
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
export { hasReached, waitForJob } from './wait.js';
