export { findProgram, MissingProgramError } from './find-program.js';
export { type FreeMemory, readFreeMemory } from './groups/free-memory.js';
export { isWithin, jobOwner, type Owner } from './host.js';
export { type Invocation, quoteForShell } from './invocation.js';
export { WORKSPACE_INSIDE } from './launch.js';
export {
  resolveAllowed,
  describeConnectionError,
  HostRefusedError,
  type Network,
} from './network/allow-list.js';
export { fetchUnguarded, guardedFetch } from './network/fetch.js';
export { IS_WINDOWS } from './platform.js';
export {
  type Command,
  openSandbox,
  type Sandbox,
  sandboxForKey,
  type SandboxOptions,
} from './sandbox.js';
export { hasBash, openWarmShell, type ShellState, type WarmShell } from './shell/warm-shell.js';
export type { CommandResult, KeptOutput } from './spawner/messages.js';
export type { SandboxProcess } from './spawner/client.js';
export { killTree } from './spawner/signals.js';
export { withSystemVariables } from './windows.js';
