export { countRequest, issueToken, keyOfToken } from './access.js';
export { ChannelLease, type LeaseHolder, LeaseLostError, readChannels } from './channels.js';
export { waitAtMost } from './redis.js';
export { noteRefusal, takeRefusal } from './refused.js';
export { type Choices, openChoices } from './choices.js';
export { durabilityWarnings, memoryWarnings } from './connection/server.js';
export { sessionFolders, workspacesFolder } from './folders.js';
export { answerAction } from './jobs/actions.js';
export { identifyRequest, withoutDefaults } from './jobs/fingerprint.js';
export { addMessage } from './jobs/messages.js';
export {
  cancelJob,
  countJobs,
  findCanceller,
  findJob,
  getJob,
  type JobSnapshot,
} from './jobs/queries.js';
export { listJobs } from './jobs/list.js';
export { findFeedEnd, followFeed } from './jobs/status-feed.js';
export { describeRecord } from './jobs/record.js';
export { deleteJob } from './jobs/remove.js';
export { loadOriginal, loadRequest } from './jobs/requests.js';
export { internalFailure } from './jobs/stored.js';
export { type Sequel, submitChild, submitJob } from './jobs/submit.js';
export {
  hasKeyData,
  type KeyChange,
  makeKey,
  readKeyLog,
  revokeKey,
  watchKeyLog,
} from './key-log.js';
export { type EventFrame, followEvents, readLiveLog } from './log/follow.js';
export { waitForJob } from './log/wait.js';
export { listOwners } from './owners.js';
export { openStore } from './open.js';
export {
  endPasses,
  listPassSources,
  openPasses,
  type Pass,
  type Passes,
  type PassId,
} from './passes.js';
export { type OpenGate, shareHealth } from './providers/gate.js';
export { type ClaimedJob, withStoppedJob } from './queue/claim.js';
export { consumeJobs, LEASE_SHARE } from './queue/consumer.js';
export { linger, parkJob, releaseJob, stallJob, writeFinalEvent } from './queue/leave.js';
export { consumeWebhooks, type Deliver } from './queue/webhooks.js';
export * from './schedules/schedules.js';
export * from './schedules/ticks.js';
export type { CopyFolder } from './sessions/copies.js';
export { createSession } from './sessions/create.js';
export { openDiskLedger } from './sessions/disk-ledger.js';
export {
  consumeDistillations,
  isDistilling,
  requestDistillation,
} from './sessions/distillations.js';
export { consumeLivePatches, openLivePatch } from './sessions/live-patches.js';
export { openPatch } from './sessions/patches.js';
export {
  deleteSession,
  eraseIfGone,
  findSession,
  listSessions,
  markCleared,
  otherSessions,
  type StoredSession,
  useSession,
} from './sessions/sessions.js';
export { consumeTranscriptions, requestTranscription } from './sessions/transcriptions.js';
export { readLoad, readRedisStatus } from './status.js';
export type { Store } from './store.js';
export { DAY_MS, readUsage, recordUsage } from './usage.js';
