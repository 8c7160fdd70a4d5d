/// <reference lib="esnext.disposable" preserve="true" />
import { PassThrough } from 'node:stream';
import { onAbort } from '#base';
import { type Abortable, ErrandError } from '#protocol';
import { connectHttp, type ConnectOptions } from './over-http.js';
import {
  type AgentEvent,
  type AgentOptions,
  type StartOptions,
  type Transport,
  Turn,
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

/** One conversation, one turn at a time. Parallel work takes several agents. */
export class Agent implements AsyncDisposable {
  private session: string;
  private work: { over: Promise<unknown>; turn?: Turn } | undefined;
  private closing: Promise<void> | undefined;

  private constructor(
    private readonly transport: Transport,
    private readonly onPermission: AgentOptions['onPermission'],
  ) {
    this.session = transport.firstSession;
  }

  /** Starts an agent of its own, which works in a folder of this machine. */
  static async start(options: StartOptions = {}): Promise<Agent> {
    const { startAcp } = await import('./over-acp.js');
    return new Agent(await startAcp(options), options.onPermission);
  }

  /** Talks to a running service. Each turn is a job. */
  static async connect(options: ConnectOptions = {}): Promise<Agent> {
    return new Agent(await connectHttp(options), options.onPermission);
  }

  get sessionId(): string {
    return this.session;
  }

  /** One turn. An abort cancels it, and throws the signal's reason once it has stopped. */
  async complete(prompt: string, { onEvent, signal }: TurnOptions = {}): Promise<TurnResult> {
    signal?.throwIfAborted();
    this.checkIdle();
    const leaving = new AbortController();
    const turn = new Turn(this.onPermission, (event) => {
      try {
        if (!leaving.signal.aborted) onEvent?.(event);
      } catch (error) {
        leaving.abort(error);
      }
    });
    const result = turn.run(this.transport, this.session, prompt);
    onAbort(leaving.signal, () => turn.cancelled.abort());
    const unlink = onAbort(signal, () => leaving.abort(signal?.reason));
    const ended = await this.occupy(result, turn).finally(() => {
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
    const events = new PassThrough({ objectMode: true });
    const onEvent = (event: AgentEvent): boolean => events.write(event);
    const turn = this.complete(prompt, { signal: leaving.signal, onEvent });
    const over = Promise.allSettled([turn]).then(() => events.end());
    try {
      yield* events.iterator({ destroyOnReturn: false });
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
    work?.turn?.cancelled.abort();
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
    this.closing ??= Promise.all([this.cancel(), this.transport.close?.()]).then(() => undefined);
    return this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private checkIdle(): void {
    if (this.closing) throw new ErrandError('closed', 'This agent is closed.');
    if (this.work) throw new AgentBusyError();
  }

  private occupy<T>(work: Promise<T>, turn?: Turn): Promise<T> {
    const done = work.finally(() => (this.work = undefined));
    this.work = { over: Promise.allSettled([done]), turn };
    return done;
  }
}
