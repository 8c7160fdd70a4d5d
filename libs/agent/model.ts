import type { JsonObject, ToolCall, Usage } from '#protocol';
import type { Reasoning, ToolSpec } from './entries.js';

export interface MessageCall {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
  /** What the server attached to the call, and wants back unchanged. */
  extra_content?: JsonObject;
}

/** A message in the OpenAI chat form, as in the memory folder. `images` are data URLs. */
export type Message =
  /** With `mid_turn`, it adds to the request that is being worked on, and is no new one. */
  | { role: 'user'; content: string; images?: string[]; mid_turn?: true }
  | ({ role: 'assistant'; content: string | null; tool_calls?: MessageCall[] } & Reasoning)
  | { role: 'tool'; tool_call_id: string; content: string; images?: string[] };

export function callsIn(message: Message): MessageCall[] {
  return message.role === 'assistant' ? (message.tool_calls ?? []) : [];
}

export function opensTurn(message: Message): boolean {
  return message.role === 'user' && !message.mid_turn;
}

export function imagesIn(message: Message): string[] {
  return message.role === 'assistant' ? [] : (message.images ?? []);
}

export interface ModelRequest {
  model: string;
  instructions: string;
  messages: Message[];
  /** None for a request that only wants text. */
  tools: ToolSpec[];
  /** Extra fields for the request, over the model's own. */
  options?: JsonObject;
  /** Sent as a header, so that the server's spans join the job's trace. */
  traceparent?: string;
  /** Turns the model's reasoning on or off. */
  think?: boolean;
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
  /** The part of the input that was written to a prompt cache, which has a price of its own. */
  cacheWriteTokens?: number;
  /** The server stopped at its output limit. */
  truncated: boolean;
  reasoning?: Reasoning;
}

export type Spent = Pick<Reply, 'model' | 'usage'>;

export interface ReplyListener {
  onText: (text: string) => void;
  onReasoning: (text: string) => void;
  /** The attempt failed and another follows. */
  onRetry: (reason: string) => void;
  /** The attempt's reply is of no use, but has a cost. */
  onDiscard?: (spent: Spent) => void;
  onWarning?: (code: string, message: string) => void;
}

const ignore = (): void => undefined;

/** For a reply that is no part of the job's story. */
export const UNHEARD: ReplyListener = { onText: ignore, onReasoning: ignore, onRetry: ignore };

export interface Model {
  /** Rejects with a `ModelError`, or with anything once the signal is aborted. */
  reply(request: ModelRequest, listener: ReplyListener, signal: AbortSignal): Promise<Reply>;
  /** How many tokens a request and its reply may have together. `onGuess` hears if nobody has said. */
  findWindow(model: string, signal: AbortSignal, onGuess?: () => void): Promise<number>;
}

export class ModelError extends Error {
  /** What the request holds may be the cause, so a smaller one may get a reply. */
  concernsRequest = false;
  /** What the server counted for a reply that is of no use. */
  billed?: Pick<Reply, 'usage' | 'cacheWriteTokens'>;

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
  override concernsRequest = true;

  constructor(
    message: string,
    readonly counts: { windowTokens?: number; promptTokens?: number } = {},
  ) {
    super(message, false);
  }
}
