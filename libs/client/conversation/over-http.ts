import { type Job, type JobEvent, labelOf, type ToolCall } from '#protocol';
import type { Decision, Tool } from '../answerer.js';
import { Client } from '../client.js';
import { ErrandError, hasCode } from '../errors.js';
import { type NewJob, withTools } from '../jobs.js';
import type { ClientOptions } from '../options.js';
import { onAbort } from '../signals.js';
import type { AgentOptions, Ending, Permission, ToolUse, Transport, Turn } from './types.js';

export interface ConnectOptions extends ClientOptions, AgentOptions {
  /** A session to continue, or to make. Default: a new one. */
  session?: string;
  /** Fields of every turn's job, such as `agent`, `model`, `approvals` and `limits`. */
  job?: Omit<NewJob, 'prompt' | 'session'>;
  /** Functions of yours that the model may call, by name. */
  tools?: Record<string, Tool>;
}

const DECISIONS: Decision[] = ['allow', 'allow_always', 'reject', 'never'];

export class HttpTransport implements Transport {
  private readonly client: Client;
  private readonly fields: ConnectOptions['job'];
  private readonly tools: ConnectOptions['tools'];

  constructor(options: ConnectOptions) {
    this.client = new Client(options);
    this.fields = options.job;
    this.tools = options.tools;
  }

  async firstSession(name: string | undefined, signal: AbortSignal | undefined): Promise<string> {
    if (name === undefined) return this.newSession(signal);
    // Its first job makes a missing one. This finds a wrong URL or key.
    await this.client.sessions.get(name, { signal }).catch((error: unknown) => {
      if (!hasCode(error, 'not_found')) throw error;
    });
    return name;
  }

  async newSession(signal: AbortSignal | undefined): Promise<string> {
    return (await this.client.sessions.create({}, { signal })).name;
  }

  async prompt(session: string, prompt: string, turn: Turn): Promise<Ending> {
    const { jobs } = this.client;
    const signal = turn.abandoned;
    const request = withTools({ ...this.fields, prompt, session }, this.tools);
    // A cancel lets the submission finish: only then is there an id to cancel.
    const { id } = await jobs.create(request, { signal });
    // If this fails, the turn is abandoned in time, and that is the error to report.
    onAbort(turn.cancelled, () => void jobs.cancel(id, { signal }).catch(() => undefined));
    const job = await jobs.follow(id, {
      signal,
      tools: this.tools,
      onEvent: translator(turn),
      async onApproval(action, context) {
        const call = toolUseOf({ ...action, id: action.call_id });
        return decisionOf(await turn.permit(call, context.signal));
      },
    });
    return endingOf(job);
  }

  /** The session stays on the server, to be continued. */
  close(): Promise<void> {
    return Promise.resolve();
  }
}

function translator(turn: Turn): (event: JobEvent) => void {
  const unannounced = new Map<string, ToolUse>();
  let stepCharacters = 0;

  // A call is first heard of as an approval, a start, or, when it is denied, a result.
  function announce(id: string): void {
    const call = unannounced.get(id);
    unannounced.delete(id);
    if (call) turn.emit({ type: 'tool_call', call });
  }

  return ({ type, data }) => {
    switch (type) {
      case 'text.delta':
        stepCharacters += data.text.length;
        return turn.emit({ type: 'text', text: data.text });
      case 'reasoning.delta':
        return turn.emit({ type: 'thinking', text: data.text });
      case 'step.reset':
        if (stepCharacters > 0) turn.retract(stepCharacters);
        stepCharacters = 0;
        return undefined;
      case 'model.replied':
        stepCharacters = 0;
        for (const call of data.tool_calls) unannounced.set(call.id, toolUseOf(call));
        return undefined;
      case 'action.required':
      case 'tool.started':
        return announce(data.call_id);
      case 'tool.ended': {
        announce(data.call_id);
        const status = data.status === 'ok' ? 'completed' : 'failed';
        return turn.emit({ type: 'tool_result', id: data.call_id, status, output: data.output });
      }
      default:
        return undefined;
    }
  };
}

function decisionOf(permission: Permission): Decision {
  const option = typeof permission === 'string' ? permission : permission.option;
  return DECISIONS.find((decision) => decision === option) ?? 'reject';
}

function endingOf({ status, error, usage }: Job): Ending {
  if (error) {
    throw new ErrandError('turn_failed', `The turn failed: ${error.message}`, { cause: error });
  }
  const { input_tokens: inputTokens, output_tokens: outputTokens } = usage;
  return {
    stopReason: status === 'cancelled' ? 'cancelled' : 'end_turn',
    usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens },
  };
}

function toolUseOf(call: ToolCall): ToolUse {
  return { id: call.id, ...labelOf(call), input: JSON.stringify(call.arguments) };
}
