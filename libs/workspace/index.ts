export * from './files/files.js';
export { PathError } from './files/resolve.js';
export { borrowWorkspace, isBorrowed, prepareWorkspace, type Workspace } from './files/root.js';
export { type Download, type ServedFiles, serveFiles, startDownload } from './files/serve.js';
export { type TreeEntry, walkTree } from './files/tree.js';
export { type Checkout, cloneRepo } from './git/clone.js';
export { type RepoContext, RepoError } from './git/context.js';
export { patchPath, snapshot, writeDiff } from './git/trees.js';
export { changedSince, type Fingerprint, fingerprint, globProblem } from './git/protect.js';
