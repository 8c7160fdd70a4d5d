import {
  type Call,
  callTitle,
  type EndItem,
  ErrandError,
  followJob,
  hasCode,
  hasResult,
  type Item,
  type NewJob,
} from '#protocol';
import { Client } from '../client.js';
import { type Decision, type Tool, ToolRunner, withTools } from '../handlers.js';
import type { ClientOptions } from '../options.js';
import { onAbort } from '../signals.js';
import type { AgentOptions, Ending, Permission, ToolUse, Transport, Turn } from './turn.js';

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
  private readonly toolRunner: ToolRunner;
  private readonly fields: ConnectOptions['job'];
  private readonly tools: ConnectOptions['tools'];

  constructor(options: ConnectOptions) {
    this.client = new Client(options);
    this.toolRunner = new ToolRunner(this.client.jobs);
    this.fields = options.job;
    this.tools = options.tools;
  }

  async firstSession(name: string | undefined, signal: AbortSignal | undefined): Promise<string> {
    if (name === undefined) return this.newSession(signal);
    // The first job makes a missing session. This request only finds a wrong URL or key early.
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
    const end = await followJob(jobs, id, {
      signal,
      onItem: (item) => relay(turn, item),
      ask: async (action, call, settled) =>
        action.type === 'tool'
          ? this.toolRunner.run(this.tools, action, settled)
          : { decision: toDecision(await turn.permit(toToolUse(call), settled)) },
    });
    return toEnding(end);
  }

  /** The session stays on the server, to be continued. */
  close(): Promise<void> {
    return Promise.resolve();
  }
}

function relay(turn: Turn, item: Item): void {
  if (item.type === 'text') turn.emit({ type: 'text', text: item.text });
  else if (item.type === 'reasoning') turn.emit({ type: 'thinking', text: item.text });
  else if (item.type === 'retraction' && item.characters > 0) turn.retract(item.characters);
  else if (item.type === 'call') {
    const { call } = item;
    if (item.isNew) turn.emit({ type: 'tool_call', call: toToolUse(call) });
    if (!hasResult(call)) return;
    const status = call.status === 'ok' ? 'completed' : 'failed';
    turn.emit({ type: 'tool_result', id: call.id, status, output: call.output });
  }
}

function toDecision(permission: Permission): Decision {
  const option = typeof permission === 'string' ? permission : permission.option;
  return DECISIONS.find((decision) => decision === option) ?? 'reject';
}

function toEnding({ job: { status, error, usage }, truncated }: EndItem): Ending {
  if (error) {
    throw new ErrandError('turn_failed', `The turn failed: ${error.message}`, { cause: error });
  }
  const { input_tokens: inputTokens, output_tokens: outputTokens } = usage;
  return {
    stopReason: status === 'cancelled' ? 'cancelled' : truncated ? 'max_tokens' : 'end_turn',
    usage: { inputTokens, outputTokens, totalTokens: inputTokens + outputTokens },
  };
}

function toToolUse(call: Call): ToolUse {
  const input = JSON.stringify(call.arguments);
  return { id: call.id, title: callTitle(call), kind: call.kind, input };
}
