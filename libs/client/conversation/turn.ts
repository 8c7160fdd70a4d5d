import { unlessAborted } from '#base';
import { type Abortable, ErrandError } from '#protocol';
import type { ActionContext, Decision } from '../handlers.js';
import { within } from '../signals.js';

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

export interface StartOptions extends AgentOptions {
  /** The agent file. */
  config?: string;
  /** Another executable that takes `-acp -config FILE`. Default: this package's errand. */
  bin?: string;
  /** Where the agent works. Default: the current directory. */
  cwd?: string;
  /** All of its variables. Default: this process's. */
  env?: Record<string, string | undefined>;
  /** Without it, what the agent writes to standard error is dropped. */
  onStderr?: (line: string) => void;
}

export type Ending = Omit<TurnResult, 'text'>;

export interface Transport {
  /** The session that the agent starts in. */
  firstSession: string;
  newSession(signal: AbortSignal | undefined): Promise<string>;
  prompt(session: string, text: string, turn: Turn): Promise<Ending>;
  close?(): Promise<void>;
}

/** What a turn needs on every transport: its text so far, its permissions, and a timed cancel. */
export class Turn {
  /** Aborts when the transport should ask the agent to stop. */
  readonly cancelled = new AbortController();
  /** Aborts when the agent has not stopped in time, and nobody waits for it any more. */
  readonly abandoned = new AbortController();
  private text = '';

  constructor(
    private readonly onPermission: AgentOptions['onPermission'],
    private readonly onEvent: (event: AgentEvent) => void,
  ) {}

  async run(transport: Transport, session: string, prompt: string): Promise<TurnResult> {
    const message = `The turn did not stop within ${CANCEL_SECONDS} s of its cancel.`;
    const abandon = (): void => this.abandoned.abort(new ErrandError('timeout', message));
    const ending = unlessAborted(transport.prompt(session, prompt, this), this.abandoned.signal);
    // The time limit starts with the cancel.
    const ended = await unlessAborted(ending, this.cancelled.signal).catch(() =>
      within(CANCEL_SECONDS, ending, abandon),
    );
    return { text: this.text, ...ended };
  }

  emit(event: Exclude<AgentEvent, { type: 'done' | 'text_reset' }>): void {
    if (event.type === 'text') this.text += event.text;
    this.onEvent(event);
  }

  /** Takes back the end of the text. */
  retract(characters: number): void {
    this.text = this.text.slice(0, Math.max(0, this.text.length - characters));
    this.onEvent({ type: 'text_reset', text: this.text });
  }

  async permit(call: ToolUse, wanted: AbortSignal): Promise<Permission> {
    const { onPermission } = this;
    const signal = AbortSignal.any([wanted, this.cancelled.signal]);
    if (!onPermission || signal.aborted) return 'reject';
    const ask = async (): Promise<Permission> => onPermission(call, { signal });
    // A function that forgets to answer has not allowed anything.
    return (await unlessAborted(ask(), signal).catch(() => undefined)) ?? 'reject';
  }
}
