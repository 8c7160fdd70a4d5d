import { messageOf, unlessAborted } from '#base';
import { type Action, type ActionAnswer, hasEnded, type Job, type JsonObject } from '#protocol';
import { hasCode } from './errors.js';
import type { Abortable } from './options.js';

export type Decision = NonNullable<ActionAnswer['decision']>;
/** The reason for a refusal is told to the model. */
export type Verdict = Decision | { decision: Decision; reason?: string };

export interface ActionContext {
  /** Aborts once an answer is of no use: the action is settled, or nobody follows the job. */
  signal: AbortSignal;
}

export interface Tool {
  description: string;
  /** A JSON Schema for the model. The input is not checked against it. */
  parameters?: JsonObject;
  /** Text goes to the model as it is, another value as JSON, and an exception as a failure. */
  run(input: JsonObject, context: ActionContext & { action: Action }): unknown;
}

export interface Handlers {
  /** If it throws, the call is refused. Without it, approvals are left for someone else. */
  onApproval?: (action: Action, context: ActionContext) => Verdict | Promise<Verdict>;
  /** By name. A call of another tool is left for someone else. */
  tools?: Record<string, Pick<Tool, 'run'>>;
}

interface Routes {
  get(job: string, options: Abortable): Promise<Job>;
  answer(job: string, action: string, answer: ActionAnswer, options: Abortable): Promise<Job>;
}

const REMEMBERED_CALLS = 10_000;

/** Answers actions from the caller's functions. */
export class Answerer {
  /**
   * Each tool call that was begun, by action, with its output until the server has it. A job that
   * is followed again, or twice at once, gets that output instead of a second call.
   */
  private readonly calls = new Map<string, Promise<ActionAnswer> | undefined>();

  constructor(private readonly routes: Routes) {}

  async answer(
    job: string,
    action: Action,
    { onApproval, tools = {} }: Handlers,
    signal: AbortSignal,
  ): Promise<void> {
    const send = async (answer: ActionAnswer): Promise<void> => {
      await this.routes.answer(job, action.id, answer, { signal }).catch((error: unknown) => {
        if (!hasCode(error, 'conflict')) throw error;
      });
    };
    // The event may be an old one, whose settlement is further on in the log.
    const isOpen = async (): Promise<boolean> => {
      const { status, actions } = await this.routes.get(job, { signal });
      return !signal.aborted && !hasEnded(status) && actions.some(({ id }) => id === action.id);
    };

    const tool = Object.hasOwn(tools, action.name) ? tools[action.name] : undefined;
    if (action.type === 'approval' && onApproval && (await isOpen())) {
      await send(await unlessAborted(decide(onApproval, action, signal), signal));
    } else if (action.type === 'tool' && tool && (await isOpen())) {
      const output = this.callOnce(tool, action, signal);
      if (!output) return;
      await send(await unlessAborted(output, signal)).catch((error: unknown) => {
        if (!hasCode(error, 'invalid_request', 'too_large')) throw error;
        return send(failed(`The tool ran, but its result was refused. ${error.message}`));
      });
      this.calls.set(action.id, undefined);
    }
  }

  private callOnce(
    tool: Pick<Tool, 'run'>,
    action: Action,
    signal: AbortSignal,
  ): Promise<ActionAnswer> | undefined {
    const { calls } = this;
    if (!calls.has(action.id)) calls.set(action.id, call(tool, action, signal));
    const [oldest] = calls.keys();
    if (oldest && calls.size > REMEMBERED_CALLS) calls.delete(oldest);
    return calls.get(action.id);
  }
}

async function decide(
  onApproval: NonNullable<Handlers['onApproval']>,
  action: Action,
  signal: AbortSignal,
): Promise<ActionAnswer> {
  try {
    const verdict = await onApproval(action, { signal });
    return typeof verdict === 'string' ? { decision: verdict } : verdict;
  } catch {
    return { decision: 'reject' };
  }
}

async function call(
  tool: Pick<Tool, 'run'>,
  action: Action,
  signal: AbortSignal,
): Promise<ActionAnswer> {
  try {
    const value = await tool.run(action.arguments, { action, signal });
    return { output: typeof value === 'string' ? value : (JSON.stringify(value) ?? '') };
  } catch (error) {
    return failed(messageOf(error));
  }
}

function failed(output: string): ActionAnswer {
  return { output, error: true };
}
