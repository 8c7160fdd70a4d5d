export { recoverDisk } from './disk/abandoned.js';
export { Disk, type DiskLedger, type Holdings } from './disk/disk.js';
export { HOME_FOLDERS } from './disk/folders.js';
export { type DiskGuard, guardSession, UNGUARDED, type WriterKind } from './disk/guard.js';
export { DiskLimitError, FLOOR, toRefusal } from './disk/limits.js';
export { measureFolder } from './disk/measure.js';
export { outlastFullDisk } from './disk/outage.js';
export { noteUpload, uploadNotesFolder } from './disk/reclaim.js';
export { readNames } from './disk/scan.js';
export * from './files/copy.js';
export * from './files/files.js';
export { fitsZip, packZip, type ZipEntry } from './files/zip.js';
export { withSlashes } from './files/path-syntax.js';
export { PathError } from './files/resolve.js';
export { borrowWorkspace, isBorrowed, prepareWorkspace, type Workspace } from './files/root.js';
export { type Download, type ServedFiles, serveFiles, type Upload } from './files/serve.js';
export { type TreeEntry, walkTree } from './files/tree.js';
export { type Checkout, cloneRepo, findStaleness } from './git/clone.js';
export { listConflicts, markSyncTold } from './git/conflicts.js';
export { finishSync } from './git/sync.js';
export { GitLostError, readOrigin, type RepoContext, RepoError } from './git/context.js';
export { encodeBasicAuth, maskToken, splitToken } from './git/token.js';
export { keepCleanBase, makeCleanCopy, removeCleanCopies } from './git/clean.js';
export { downloadPatch } from './git/patch-file.js';
export { type PatchRequest, writePatchSoFar } from './git/live-patch.js';
export { markTime } from './git/listing.js';
export { type LeftOut, markStart, patchPath, snapshot, writeDiff } from './git/trees.js';
export {
  changedSince,
  type Fingerprint,
  fingerprint,
  globProblem,
  listProtected,
  mayHaveChanged,
} from './git/protect.js';
export { listCommitted } from './push/commit.js';
export { PushError } from './push/error.js';
export { readHistory, updateHistory } from './push/history.js';
export * from './push/notes.js';
export * from './push/outgoing.js';
