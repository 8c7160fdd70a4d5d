import type { ActionContext, Decision } from '../answerer.js';
import type { Abortable } from '../options.js';

export interface ToolUse {
  id: string;
  /** For people to read, such as `sh: ls`. */
  title: string;
  /** `execute`, `read`, `edit`, `other`… */
  kind: string;
  /** The arguments, as JSON text. */
  input: string;
}

export type StopReason = 'end_turn' | 'cancelled' | (string & {});

export interface TokenUsage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

export interface TurnResult {
  /** All that the model said in this turn, each part once. */
  text: string;
  stopReason: StopReason;
  usage: TokenUsage | null;
}

export type AgentEvent =
  | { type: 'text'; text: string }
  | { type: 'thinking'; text: string }
  /** A model call starts again. `text` is what still stands of the turn's text. */
  | { type: 'text_reset'; text: string }
  | { type: 'tool_call'; call: ToolUse }
  | { type: 'tool_result'; id: string; status: 'completed' | 'failed'; output: string }
  | ({ type: 'done' } & TurnResult);

/** An option that the agent did not offer is a refusal. */
export type Permission = Decision | { option: string };

export interface AgentOptions extends Abortable {
  /** If it is absent or throws, the call is refused. */
  onPermission?: (call: ToolUse, context: ActionContext) => Permission | Promise<Permission>;
}

/** A turn, as the transport that runs it sees it. */
export interface Turn {
  /** Time to ask the agent to stop. */
  cancelled: AbortSignal;
  /** The agent has not stopped, and nobody waits for it any more. */
  abandoned: AbortSignal;
  emit(event: Exclude<AgentEvent, { type: 'done' | 'text_reset' }>): void;
  /** Takes back the end of the text. */
  retract(characters: number): void;
  permit(call: ToolUse, signal: AbortSignal): Promise<Permission>;
}

export type Ending = Omit<TurnResult, 'text'>;

export interface Transport {
  newSession(signal: AbortSignal | undefined): Promise<string>;
  prompt(session: string, text: string, turn: Turn): Promise<Ending>;
  close(): Promise<void>;
}
