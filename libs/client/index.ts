export { Agent, type TurnOptions } from './conversation/agent.js';
export type { StartOptions } from './conversation/over-acp.js';
export type { ConnectOptions } from './conversation/over-http.js';
export type {
  AgentEvent,
  AgentOptions,
  Permission,
  StopReason,
  TokenUsage,
  ToolUse,
  TurnResult,
} from './conversation/types.js';
export type { ActionContext, Decision, Handlers, Tool, Verdict } from './answerer.js';
export { type AgentInfo, Client, type ModelInfo, type UsageOptions } from './client.js';
export { AgentBusyError, ErrandError } from './errors.js';
export type { EventsOptions } from './events.js';
export type { Files } from './files.js';
export type { FollowOptions } from './follow.js';
export type { Bytes, ListOptions } from './http.js';
export type {
  CreateOptions,
  DiffOptions,
  EventsToken,
  JobFilter,
  Jobs,
  NewJob,
  RunOptions,
  WaitOptions,
} from './jobs.js';
export type { Abortable, ClientOptions } from './options.js';
export type { Sessions } from './sessions.js';
export type {
  Action,
  ActionAnswer,
  DailyUsage,
  Job,
  JobEvent,
  JobStatus,
  Session,
  SessionMemory,
  SessionMessage,
  SessionRequest,
  Usage,
  WorkspaceFile,
} from '#protocol';
