import type {
  CheckResult,
  JsonObject,
  Limits,
  Outcome,
  ToolCall,
  ToolDetails,
  ToolFault,
  ToolKind,
  ToolStatus,
  Usage,
} from '#protocol';
import type { NewEntry, Reasoning, Ticket, ToolSpec } from './entries.js';
import type { RunState } from './fold.js';

export interface MessageCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
  /** What the server attached to the call, and wants back unchanged. */
  extra_content?: JsonObject;
}

/** A message in the OpenAI chat form, as in the memory folder. `images` are data URLs. */
export type Message =
  | { role: 'user'; content: string; images?: string[] }
  | ({ role: 'assistant'; content: string | null; tool_calls?: MessageCall[] } & Reasoning)
  | { role: 'tool'; tool_call_id: string; content: string; images?: string[] };

export interface ModelRequest {
  model: string;
  instructions: string;
  messages: Message[];
  /** None for a request that only wants text. */
  tools: ToolSpec[];
  /** Extra fields for the request, over the model's own. */
  options?: JsonObject;
}

export interface ReplyCall extends ToolCall {
  /** Why the call cannot be run, written for the model. */
  defect?: string;
  extra_content?: JsonObject;
}

export interface Reply {
  text: string;
  model: string;
  calls: ReplyCall[];
  usage: Usage;
  /** The server stopped at its output limit. */
  truncated: boolean;
  reasoning?: Reasoning;
}

export interface ReplyListener {
  onText: (text: string) => void;
  onReasoning: (text: string) => void;
  /** The attempt failed and another follows. */
  onRetry: (reason: string) => void;
  onWarning?: (code: string, message: string) => void;
}

export interface Model {
  /** Rejects with a `ModelError`, or with anything once the signal is aborted. */
  reply(request: ModelRequest, listener: ReplyListener, signal: AbortSignal): Promise<Reply>;
}

export interface SizedModel extends Model {
  /** How many tokens a request and its reply may have together. */
  windowOf(model: string, signal: AbortSignal): Promise<number>;
}

export class ModelError extends Error {
  constructor(
    message: string,
    readonly retryable: boolean,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** The request does not fit the model's window. The counts are the server's, if it gave them. */
export class OverflowError extends ModelError {
  constructor(
    message: string,
    readonly counts: { windowTokens?: number; promptTokens?: number } = {},
  ) {
    super(message, false);
  }
}

export interface ToolContext {
  signal: AbortSignal;
  onOutput: (text: string) => void;
}

export type ResultDetails = ToolDetails & { fault?: ToolFault };

/** A tool throws this to fail with details. The message is written for the model. */
export class ToolError extends Error {
  constructor(
    message: string,
    readonly details: ResultDetails,
  ) {
    super(message);
  }
}

export interface ToolResult {
  status: ToolStatus;
  /** What the model reads. */
  output: string;
  /** What programs read. The loop adds a general `fault` to a failed call that names none. */
  details?: ResultDetails;
  /** The workspace file that the call read or wrote. */
  file?: string;
  /** A data URL, for a model that can see. */
  image?: string;
  /** What a child job used. */
  usage?: Usage;
  /** The job's result, or what is wrong with the one that the call gave. */
  submitted?: { value: unknown };
  miss?: string;
}

/** How a call becomes a child job. What these throw is the call's result. */
export interface Delegation {
  /** `together` counts this call and those that are planned right after it. */
  plan(input: JsonObject, together: number): Promise<Ticket>;
  /** Safe to repeat. */
  begin(input: JsonObject, ticket: Ticket): Promise<void>;
  /** Undefined until the child has ended. */
  collect(ticket: Ticket): Promise<ToolResult | undefined>;
}

/** What a tool says about itself, so that no other code needs a list of tool names. */
export interface ToolFacts {
  /** Default: other. */
  kind?: ToolKind;
  /** A call's command, path or query. The input is as the model gave it, and may be invalid. */
  subject?: (input: JsonObject) => string | undefined;
  /** A person who watches the job is asked before it runs, unless a rule says otherwise. */
  asks?: boolean;
}

export interface Tool extends ToolSpec, ToolFacts {
  /** The work is done elsewhere, not by `run`, and the job waits for it without a slot. */
  remote?: 'caller' | Delegation;
  /** Has no side effect, so it may run again after a crash. */
  readOnly: boolean;
  run(input: JsonObject, context: ToolContext): Promise<ToolResult>;
}

export interface Log {
  /** The fold of every entry so far. */
  readonly state: RunState;
  append(entry: NewEntry): void;
  /** Resolves once all entries are stored. A run that must stop has its signal aborted by then. */
  sync(): Promise<void>;
}

/** Why the loop returned. After `waiting` and `paused` it can be run again on the same log. */
export type Halt =
  Outcome | { status: 'waiting'; actions: string[]; blockedOn: string } | { status: 'paused' };

/** The reason to abort a run's signal with. */
export class Stop extends Error {
  constructor(readonly halt: Halt) {
    super(`The run was stopped: ${halt.status}.`);
  }
}

/** What the loop returns for an aborted signal. Any reason but a `Stop` is a cancel. */
export function haltOf(signal: AbortSignal): Halt {
  return signal.reason instanceof Stop ? signal.reason.halt : { status: 'cancelled' };
}

export interface Run {
  log: Log;
  model: SizedModel;
  /** All that can be called, offered or not. */
  tools: () => Tool[];
  /** May add to the log what the next request has to know. */
  beforeStep?: () => Promise<void>;
  /** What memory has to say about a call that failed. */
  advise?: (call: ToolCall, output: string) => string | undefined;
  /** What is wrong with a result, if the job has to give one. */
  validateResult?: (value: unknown) => Promise<string | undefined>;
  /** Undefined if it was interrupted. */
  check?: (signal: AbortSignal) => Promise<Omit<CheckResult, 'attempt'> | undefined>;
  /** The conversation up to and including this job's prompt. */
  history: Message[];
  limits: Limits;
  /** Stops the call in flight. */
  signal: AbortSignal;
  /** Lets the call in flight finish, then pauses. */
  drain?: AbortSignal;
}

/** The result of a call that began and was never seen to end. */
export const OUTCOME_UNKNOWN =
  'This call was interrupted, and its outcome is unknown. Check what it did before you repeat it.';
