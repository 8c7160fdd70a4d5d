export { isNameTaken, makeFolders, movePath, statPath } from './files/entries.js';
export { PathError } from './files/errors.js';
export { deleteFile, readFile, writeFile } from './files/files.js';
export {
  describeFile,
  type Download,
  listFiles,
  type ServedFiles,
  serveFiles,
  startDownload,
} from './files/serve.js';
export { borrowWorkspace, prepareWorkspace, type Workspace } from './files/root.js';
export { type TreeEntry, walkTree } from './files/tree.js';
export { type Checkout, cloneRepo } from './git/clone.js';
export { patchPath, snapshot, writeDiff } from './git/diff.js';
export { globProblem } from './git/globs.js';
export { changedSince, type Fingerprint, fingerprint } from './git/protect.js';
export { RepoError, type Site } from './git/site.js';
export type { RepoSource } from './git/source.js';
export type { Change } from './git/trees.js';
