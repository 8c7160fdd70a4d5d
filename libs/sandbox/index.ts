export { findProgram } from './find-program.js';
export { type Command, openSandbox, type Sandbox, type SandboxOptions } from './sandbox.js';
export type { Invocation } from './invocation.js';
export * from './network/index.js';
export type { CommandResult, Exit } from './spawner/messages.js';
export type { SandboxProcess } from './spawner/remote.js';
export { jobOwner, type Owner } from './owner.js';
export { WORKSPACE_INSIDE } from './launch.js';
export { isWithin } from './mounts.js';
