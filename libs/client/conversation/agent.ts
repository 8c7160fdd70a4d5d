/// <reference lib="esnext.disposable" preserve="true" />
import { type Abortable, ErrandError } from '#protocol';
import { onAbort } from '../signals.js';
import type { StartOptions } from './over-acp.js';
import { type ConnectOptions, HttpTransport } from './over-http.js';
import {
  type AgentEvent,
  type AgentOptions,
  startTurn,
  type Transport,
  type TurnResult,
} from './turn.js';

export class AgentBusyError extends ErrandError {
  override readonly name = 'AgentBusyError';

  constructor() {
    super('busy', 'This agent is busy. It takes one turn at a time.');
  }
}

export interface TurnOptions extends Abortable {
  /** Sees each event as it comes. If it throws, so does the turn, which is cancelled. */
  onEvent?: (event: AgentEvent) => void;
}

interface Work {
  over: Promise<unknown>;
  cancel?: () => void;
}

/** One conversation, one turn at a time. Parallel work takes several agents. */
export class Agent implements AsyncDisposable {
  private work: Work | undefined;
  private closing: Promise<void> | undefined;

  private constructor(
    private readonly transport: Transport,
    private session: string,
    private readonly onPermission: AgentOptions['onPermission'],
  ) {}

  /** Starts an agent of its own, which works in a folder of this machine. */
  static async start(options: StartOptions = {}): Promise<Agent> {
    const { startAcp } = await import('./over-acp.js');
    const { transport, session } = await startAcp(options);
    return new Agent(transport, session, options.onPermission);
  }

  /** Talks to a running service. Each turn is a job. */
  static async connect(options: ConnectOptions = {}): Promise<Agent> {
    const transport = new HttpTransport(options);
    const session = await transport.firstSession(options.session, options.signal);
    return new Agent(transport, session, options.onPermission);
  }

  get sessionId(): string {
    return this.session;
  }

  /** One turn. An abort cancels it, and throws the signal's reason once it has stopped. */
  async complete(prompt: string, { onEvent, signal }: TurnOptions = {}): Promise<TurnResult> {
    signal?.throwIfAborted();
    this.checkIdle();
    const leaving = new AbortController();
    const { result, cancel } = startTurn(
      (turn) => this.transport.prompt(this.session, prompt, turn),
      this.onPermission,
      (event) => {
        try {
          if (!leaving.signal.aborted) onEvent?.(event);
        } catch (error) {
          leaving.abort(error);
        }
      },
    );
    onAbort(leaving.signal, cancel);
    const unlink = onAbort(signal, () => leaving.abort(signal?.reason));
    const ended = await this.occupy(result, cancel).finally(() => {
      unlink();
      leaving.signal.throwIfAborted();
    });
    onEvent?.({ type: 'done', ...ended });
    return ended;
  }

  /** One turn, which starts with the first read and ends with `done`. Leaving early cancels it. */
  async *stream(prompt: string, { signal }: Abortable = {}): AsyncGenerator<AgentEvent, void> {
    const leaving = new AbortController();
    const unlink = onAbort(signal, () => leaving.abort(signal?.reason));
    const arrived: AgentEvent[] = [];
    let wake = (): void => undefined;
    let isOver = false;
    const turn = this.complete(prompt, {
      signal: leaving.signal,
      onEvent(event) {
        arrived.push(event);
        wake();
      },
    });
    const over = quietly(turn).then(() => {
      isOver = true;
      wake();
    });
    try {
      for (;;) {
        if (arrived.length > 0) yield* arrived.splice(0);
        else if (isOver) break;
        else await new Promise<void>((resolve) => (wake = resolve));
      }
      await turn;
    } finally {
      unlink();
      leaving.abort();
      await over;
    }
  }

  /** Ends the running turn, if any, with `stopReason: 'cancelled'`. Resolves once it has ended. */
  async cancel(): Promise<void> {
    const { work } = this;
    work?.cancel?.();
    await work?.over;
  }

  /** Begins an empty conversation. */
  async reset({ signal }: Abortable = {}): Promise<void> {
    signal?.throwIfAborted();
    this.checkIdle();
    this.session = await this.occupy(this.transport.newSession(signal));
  }

  /** Cancels the running turn and ends the agent's process, if it has one. */
  close(): Promise<void> {
    this.closing ??= Promise.all([this.cancel(), this.transport.close()]).then(() => undefined);
    return this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private checkIdle(): void {
    if (this.closing) throw new ErrandError('closed', 'This agent is closed.');
    if (this.work) throw new AgentBusyError();
  }

  private occupy<T>(work: Promise<T>, cancel?: () => void): Promise<T> {
    const done = work.finally(() => (this.work = undefined));
    this.work = { over: quietly(done), cancel };
    return done;
  }
}

/** Waits for work whose failure another caller reports. */
function quietly(work: Promise<unknown>): Promise<unknown> {
  return work.catch(() => undefined);
}
