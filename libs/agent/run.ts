import type { CheckResult, Limits, Outcome, ToolCall } from '#protocol';
import type { NewEntry } from './entries.js';
import type { RunState } from './fold.js';
import type { Message, Model, Spent } from './model.js';
import type { MessageEntry } from './steering.js';
import type { Tool } from './tool.js';

export interface Log {
  /** The fold of every entry so far. */
  readonly state: RunState;
  append(entry: NewEntry): void;
  /** Resolves once all entries are stored. A run that must stop has its signal aborted by then. */
  sync(): Promise<void>;
  /** Resolves once the state has every message that this process has been told of. */
  catchUp?(): Promise<void>;
  /** The log calls this for each message that it adds to the state. */
  onMessage?: (message: MessageEntry) => void;
}

/** Takes back what the present step has streamed. `spent` is the cost of replies that are not used. */
export function resetStep(log: Log, reason: string, spent?: Spent): void {
  const data = { step: log.state.step, reason };
  log.append({ type: 'step.reset', data, ...(spent && { private: { spent } }) });
}

/** Why the loop returned. After any halt but an outcome it can be run again on the same log. */
export type Halt = Stopped | Waiting | Stalled;

/** The halts that a signal can bring. */
type Stopped = Outcome | { status: 'paused' };

export interface Waiting {
  status: 'waiting';
  /** The ids of all the open actions. */
  actions: string[];
  /** The id of the action or the child job that the next call needs. */
  blockedOn: string;
}

/** The job waits for a model that is down, or for its turn under a rate limit. */
export interface Stalled {
  status: 'stalled';
}

/** The reason to abort a run's signal with. */
export class Stop extends Error {
  constructor(readonly halt: Stopped) {
    super(`The run was stopped: ${halt.status}.`);
  }
}

/** What the loop returns for an aborted signal. Any reason but a `Stop` is a cancel. */
export function haltFromSignal(signal: AbortSignal): Stopped {
  return signal.reason instanceof Stop ? signal.reason.halt : { status: 'cancelled' };
}

/** What the loop is given. */
export interface Run {
  log: Log;
  model: Model;
  /** Finds any tool that can be called, whether or not the model is offered it. */
  findTool: (name: string) => Tool | undefined;
  /** May add to the log what the next request has to know. */
  beforeStep?: () => Promise<void>;
  /** Gives the `traceparent` of a call, if the job is traced. */
  traceCall?: (callId: string) => string;
  /** What memory has to say about a call that failed. */
  advise?: (call: ToolCall, output: string) => string | undefined;
  /** What is wrong with a result, if the job has to give one. */
  validateResult?: (value: unknown) => Promise<string | undefined>;
  /** Runs the job's check. It gives undefined if it was interrupted. */
  check?: (signal: AbortSignal) => Promise<Omit<CheckResult, 'attempt'> | undefined>;
  /** The conversation up to and including this job's prompt. */
  history: Message[];
  limits: Limits;
  /** Stops the call in flight. */
  signal: AbortSignal;
  /** Lets the call in flight finish, then pauses. */
  drain?: AbortSignal;
}
