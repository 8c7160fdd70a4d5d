import type { JsonObject, ToolDetails, ToolFault, ToolKind, ToolStatus } from '#protocol';
import type { ChildTicket, ResultExtras, ToolSpec } from './entries.js';

export interface ToolContext {
  signal: AbortSignal;
  onOutput: (text: string) => void;
  /** The call's span, if the job is traced. */
  traceparent?: string;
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

export interface ToolResult extends ResultExtras {
  status: ToolStatus;
  /** What the model reads. */
  output: string;
  /** What programs read. The loop adds a general `fault` to a failed call that names none. */
  details?: ResultDetails;
}

export function failedResult(status: ToolStatus, fault: ToolFault, output: string): ToolResult {
  return { status, output, details: { fault } };
}

/** How a call becomes a child job. An error that a method throws becomes the call's result. */
export interface Delegation {
  /** `together` counts this call and those that are planned right after it. */
  plan(input: JsonObject, together: number): Promise<ChildTicket>;
  /** Starts the child, unless it exists already. */
  begin(input: JsonObject, ticket: ChildTicket): Promise<void>;
  /** Gives the child's result, or undefined until the child has ended. */
  collect(ticket: ChildTicket): Promise<ToolResult | undefined>;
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
