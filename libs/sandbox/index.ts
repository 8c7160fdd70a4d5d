export { findProgram } from './find-program.js';
export {
  type Command,
  openSandbox,
  type Sandbox,
  SandboxError,
  type SandboxOptions,
} from './sandbox.js';
export type { Invocation } from './invocation.js';
export * from './network/index.js';
export type { CommandResult, Exit } from './spawner/messages.js';
export type { SandboxProcess } from './spawner/remote.js';
export { jobOwner, type Owner } from './owner.js';
export { isNameTaken, makeFolders, movePath, statPath } from './workspace/entries.js';
export { PathError } from './workspace/errors.js';
export { deleteFile, readFile, writeFile } from './workspace/files.js';
export { borrowWorkspace, prepareWorkspace, type Workspace } from './workspace/root.js';
export { type TreeEntry, walkTree } from './workspace/tree.js';
