import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { unlessAborted } from '#base';
import type { Decision } from '../handlers.js';
import { onAbort, within } from '../signals.js';
import { AgentProcess } from './process.js';
import type { AgentOptions, Ending, ToolUse, Transport, Turn } from './turn.js';

export interface StartOptions extends AgentOptions {
  /** The agent file. */
  config?: string;
  /** Where the agent works. Default: the current directory. */
  cwd?: string;
  /** Another executable that takes `-acp -config FILE`. Default: this package's errand. */
  bin?: string;
  /** All of its variables. Default: this process's. */
  env?: Record<string, string | undefined>;
  /** Without it, what the agent writes to standard error is dropped. */
  onStderr?: (line: string) => void;
}

const START_SECONDS = 60;

const OPTION_KINDS: Record<Decision, acp.PermissionOptionKind> = {
  allow: 'allow_once',
  allow_always: 'allow_always',
  reject: 'reject_once',
  never: 'reject_always',
};

const WithUsage = z.object({
  usage: z.object({ inputTokens: z.number(), outputTokens: z.number(), totalTokens: z.number() }),
});
/** ACP cannot take text back, so errand marks the chunk that parts a broken reply from its repeat. */
const Retraction = z.object({ _meta: z.object({ errand: z.object({ retract: z.int().min(1) }) }) });
const RawOutput = z.object({ output: z.string() });

export async function startAcp(
  options: StartOptions,
): Promise<{ transport: Transport; session: string }> {
  const { config, bin, env, onStderr, signal } = options;
  signal?.throwIfAborted();
  const cwd = resolve(options.cwd ?? '.');
  const flags = ['-acp', ...(config === undefined ? [] : ['-config', resolve(config)])];
  const launch = bin
    ? { command: bin.includes('/') ? resolve(bin) : bin, args: flags }
    : { command: process.execPath, args: [ownBin(), ...flags] };
  const transport = new AcpTransport(new AgentProcess({ ...launch, cwd, env, onStderr }), cwd);
  try {
    return { transport, session: await transport.open(signal) };
  } catch (error) {
    await transport.close();
    throw error;
  }
}

function ownBin(): string {
  return join(dirname(createRequire(import.meta.url).resolve('#package.json')), 'bin/errand.js');
}

interface ActiveTurn {
  session: string;
  turn: Turn;
  calls: Map<string, ToolUse>;
}

class AcpTransport implements Transport {
  private readonly connection: acp.ClientConnection;
  private active: ActiveTurn | undefined;

  constructor(
    private readonly process: AgentProcess,
    private readonly cwd: string,
  ) {
    const { stdin, stdout } = process.child;
    this.connection = acp
      .client({ name: 'errand/client' })
      .onNotification('session/update', ({ params }) => {
        if (this.active?.session === params.sessionId) relay(this.active, params.update);
      })
      .onRequest('session/request_permission', async ({ params, signal }) => {
        const optionId = this.active && (await choose(this.active, params, signal));
        return { outcome: optionId ? { outcome: 'selected', optionId } : { outcome: 'cancelled' } };
      })
      .connect(acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout)));
  }

  open(signal: AbortSignal | undefined): Promise<string> {
    const greeting = this.connection.agent.request('initialize', {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities: {},
    });
    return this.newSession(signal, greeting);
  }

  async newSession(signal: AbortSignal | undefined, ready?: Promise<unknown>): Promise<string> {
    const late = new AbortController();
    const request = Promise.resolve(ready).then(() =>
      this.connection.agent.request('session/new', { cwd: this.cwd, mcpServers: [] }),
    );
    const answer = this.explain(request, 'start_failed', 'The agent did not start');
    const { sessionId } = await within(
      START_SECONDS,
      unlessAborted(unlessAborted(answer, late.signal), signal),
      () => late.abort(this.process.failure('timeout', `No answer came in ${START_SECONDS} s.`)),
    );
    return sessionId;
  }

  async prompt(sessionId: string, text: string, turn: Turn): Promise<Ending> {
    const { agent } = this.connection;
    this.active = { session: sessionId, turn, calls: new Map() };
    const request = agent.request('session/prompt', {
      sessionId,
      prompt: [{ type: 'text', text }],
    });
    // If this cannot be sent, the request fails too.
    onAbort(
      turn.cancelled,
      () => void agent.notify('session/cancel', { sessionId }).catch(() => {}),
    );
    // An abandoned agent is closed, or its late updates would turn up in the next turn.
    onAbort(turn.abandoned, () => void this.close());
    try {
      const response = await this.explain(request, 'turn_failed', 'The turn failed');
      const usage = WithUsage.safeParse(response).data?.usage ?? null;
      return { stopReason: response.stopReason, usage };
    } catch (error) {
      // An agent that is closed in mid-turn may go without a last answer.
      if (turn.cancelled.aborted) return { stopReason: 'cancelled', usage: null };
      throw error;
    } finally {
      this.active = undefined;
    }
  }

  async close(): Promise<void> {
    await this.process.stop();
    this.connection.close();
  }

  private async explain<T>(request: Promise<T>, code: string, what: string): Promise<T> {
    try {
      return await request;
    } catch (error) {
      if (error instanceof acp.RequestError) {
        const details = error.data === undefined ? '' : ` ${JSON.stringify(error.data)}`;
        throw this.process.failure(code, `${what}: ${error.message}${details}`, error);
      }
      const how = await this.process.stop();
      throw this.process.failure('agent_exited', `The agent ${how}.`, error);
    }
  }
}

function relay({ turn, calls }: ActiveTurn, update: acp.SessionUpdate): void {
  switch (update.sessionUpdate) {
    case 'agent_message_chunk':
    case 'agent_thought_chunk': {
      const type = update.sessionUpdate === 'agent_message_chunk' ? 'text' : 'thinking';
      const { _meta: meta } = Retraction.safeParse(update).data ?? {};
      if (meta) turn.retract(meta.errand.retract);
      else if (update.content.type === 'text') turn.emit({ type, text: update.content.text });
      break;
    }
    case 'tool_call':
    case 'tool_call_update': {
      const { toolCallId: id, status } = update;
      const call = mergeToolUse(update, calls.get(id));
      if (!calls.has(id)) turn.emit({ type: 'tool_call', call });
      calls.set(id, call);
      if (status !== 'completed' && status !== 'failed') break;
      const output = RawOutput.safeParse(update.rawOutput).data?.output ?? '';
      turn.emit({ type: 'tool_result', id, status, output });
      break;
    }
    default:
  }
}

/** An update names only the fields that have changed. */
function mergeToolUse(update: acp.ToolCallUpdate, known: ToolUse | undefined): ToolUse {
  return {
    id: update.toolCallId,
    title: update.title ?? known?.title ?? '',
    kind: update.kind ?? known?.kind ?? 'other',
    input: update.rawInput === undefined ? (known?.input ?? '{}') : JSON.stringify(update.rawInput),
  };
}

async function choose(
  { turn, calls }: ActiveTurn,
  { toolCall, options }: acp.RequestPermissionRequest,
  signal: AbortSignal,
): Promise<string | undefined> {
  const permission = await turn.permit(
    mergeToolUse(toolCall, calls.get(toolCall.toolCallId)),
    signal,
  );
  if (turn.cancelled.aborted) return undefined;
  const chosen = options.find(({ optionId, kind }) =>
    typeof permission === 'string'
      ? kind === OPTION_KINDS[permission]
      : optionId === permission.option,
  );
  return (chosen ?? options.find(({ kind }) => kind === 'reject_once'))?.optionId;
}
