import { unlessAborted } from '#base';
import { type Abortable, ErrandError } from '#protocol';
import type { ActionContext, Decision } from '../handlers.js';

const CANCEL_SECONDS = 30;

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
  /** Aborts when the transport should ask the agent to stop. */
  cancelled: AbortSignal;
  /** Aborts when the agent has not stopped in time, and nobody waits for it any more. */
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

export interface RunningTurn {
  result: Promise<TurnResult>;
  cancel: () => void;
}

/** Does what every transport needs: keeps the text, asks for permissions, and times a cancel. */
export function startTurn(
  run: (turn: Turn) => Promise<Ending>,
  onPermission: AgentOptions['onPermission'],
  onEvent: (event: AgentEvent) => void,
): RunningTurn {
  const cancelled = new AbortController();
  const abandoned = new AbortController();
  let text = '';
  let hasEnded = false;
  let cancelTimer: NodeJS.Timeout | undefined;

  const turn: Turn = {
    cancelled: cancelled.signal,
    abandoned: abandoned.signal,
    emit(event) {
      if (event.type === 'text') text += event.text;
      onEvent(event);
    },
    retract(characters) {
      text = text.slice(0, Math.max(0, text.length - characters));
      onEvent({ type: 'text_reset', text });
    },
    async permit(call, wanted) {
      const signal = AbortSignal.any([wanted, cancelled.signal]);
      if (!onPermission || signal.aborted) return 'reject';
      const ask = async (): Promise<Permission> => onPermission(call, { signal });
      // A function that forgets to answer has not allowed anything.
      return (await unlessAborted(ask(), signal).catch(() => undefined)) ?? 'reject';
    },
  };

  function cancel(): void {
    if (hasEnded || cancelled.signal.aborted) return;
    const message = `The turn did not stop within ${CANCEL_SECONDS} s of its cancel.`;
    cancelTimer = setTimeout(
      () => abandoned.abort(new ErrandError('timeout', message)),
      CANCEL_SECONDS * 1000,
    );
    cancelled.abort();
  }

  const result = unlessAborted(run(turn), abandoned.signal)
    .then((ending) => ({ text, ...ending }))
    .finally(() => {
      hasEnded = true;
      clearTimeout(cancelTimer);
    });
  return { result, cancel };
}
