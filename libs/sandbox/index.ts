export { findProgram } from './find-program.js';
export type { Invocation } from './invocation.js';
export { WORKSPACE_INSIDE } from './launch.js';
export { isWithin } from './mounts.js';
export {
  admit,
  connectionProblem,
  HostRefusedError,
  type Network,
  targetOf,
} from './network/allow-list.js';
export { fetchUnguarded, guardedFetch, type GuardedRequest } from './network/fetch.js';
export { type Proxy, startProxy } from './network/proxy.js';
export { jobOwner, type Owner } from './owner.js';
export { type Command, openSandbox, type Sandbox, type SandboxOptions } from './sandbox.js';
export type { SandboxProcess } from './spawner/client.js';
export type { CommandResult, Exit } from './spawner/messages.js';
