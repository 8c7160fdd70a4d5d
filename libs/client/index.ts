export { Client } from './client.js';
export { Agent, AgentBusyError, type TurnOptions } from './conversation/agent.js';
export type { ConnectOptions } from './conversation/over-http.js';
export type {
  AgentEvent,
  AgentOptions,
  Permission,
  StartOptions,
  StopReason,
  TokenUsage,
  ToolUse,
  TurnResult,
} from './conversation/turn.js';
export type { ActionContext, Decision, Handlers, Tool, Verdict } from './handlers.js';
export type { FollowOptions, Jobs, RunOptions } from './jobs.js';
export type { Keys } from './keys.js';
export type { ClientOptions } from './options.js';
export type { Schedules } from './schedules.js';
export type { Files, Sessions } from './sessions.js';
export { ErrandError } from '#protocol';
export type {
  Abortable,
  Action,
  ActionAnswer,
  AgentDetails,
  AgentInfo,
  Bytes,
  ChildAction,
  CreatedKey,
  CreateOptions,
  DailyUsage,
  DiffOptions,
  EventsOptions,
  EventsToken,
  FeedEvent,
  FeedOptions,
  Job,
  JobChanges,
  JobEvent,
  JobFilter,
  JobMessage,
  JobStatus,
  Key,
  KeyFilter,
  KeyRequest,
  ListOptions,
  McpServerInfo,
  Me,
  ModelInfo,
  NewJob,
  NewMessage,
  NewRetry,
  NewSchedule,
  Pushed,
  Schedule,
  ScheduleChanges,
  ServiceStatus,
  Session,
  SessionMemory,
  SessionMessage,
  SessionRequest,
  ShownConfig,
  ShownRequest,
  ShownRequestOptions,
  Tick,
  ToolInfo,
  Usage,
  UsageOptions,
  WaitOptions,
  WorkspaceFile,
} from '#protocol';
