import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { onAbort, unlessAborted } from '#base';
import type { Decision } from '../handlers.js';
import { within } from '../signals.js';
import { AgentProcess } from './process.js';
import type { Ending, StartOptions, ToolUse, Transport, Turn } from './turn.js';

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

export async function startAcp(options: StartOptions): Promise<Transport> {
  const { config, bin, signal } = options;
  signal?.throwIfAborted();
  const cwd = resolve(options.cwd ?? '.');
  const flags = ['-acp', ...(config === undefined ? [] : ['-config', resolve(config)])];
  const command = bin && basename(bin) !== bin ? resolve(bin) : bin || process.execPath;
  const args = bin ? flags : [ownBin(), ...flags];
  const child = new AgentProcess(command, args, { ...options, cwd });
  const { stdin, stdout } = child.process;
  let active: ActiveTurn | undefined;
  const connection = acp
    .client({ name: 'errand/client' })
    .onNotification('session/update', ({ params }) => {
      if (active?.session === params.sessionId) relay(active, params.update);
    })
    .onRequest('session/request_permission', async ({ params, signal: wanted }) => {
      const optionId = active && (await choose(active, params, wanted));
      return { outcome: optionId ? { outcome: 'selected', optionId } : { outcome: 'cancelled' } };
    })
    .connect(acp.ndJsonStream(Writable.toWeb(stdin), Readable.toWeb(stdout)));
  const { agent } = connection;
  const greeting = agent.request('initialize', {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: {},
  });

  /** Turns the failure of a request into an error that says what became of the agent. */
  async function explain(error: unknown, code: string, what: string): Promise<never> {
    if (!(error instanceof acp.RequestError)) {
      throw child.failure('agent_exited', `The agent ${await child.stop()}.`, error);
    }
    const details = error.data === undefined ? '' : ` ${JSON.stringify(error.data)}`;
    throw child.failure(code, `${what}: ${error.message}${details}`, error);
  }

  async function newSession(leaving: AbortSignal | undefined): Promise<string> {
    const late = new AbortController();
    const answer = greeting
      .then(() => agent.request('session/new', { cwd, mcpServers: [] }))
      .catch((error: unknown) => explain(error, 'start_failed', 'The agent did not start'));
    const { sessionId } = await within(
      START_SECONDS,
      unlessAborted(unlessAborted(answer, late.signal), leaving),
      () => late.abort(child.failure('timeout', `No answer came in ${START_SECONDS} s.`)),
    );
    return sessionId;
  }

  async function prompt(sessionId: string, text: string, turn: Turn): Promise<Ending> {
    const cancelled = turn.cancelled.signal;
    active = { session: sessionId, turn, calls: new Map() };
    const request = agent.request('session/prompt', {
      sessionId,
      prompt: [{ type: 'text', text }],
    });
    // If this cannot be sent, the request fails too.
    onAbort(cancelled, () => void agent.notify('session/cancel', { sessionId }).catch(() => {}));
    // An abandoned agent is closed, or its late updates would turn up in the next turn.
    onAbort(turn.abandoned.signal, () => void close());
    try {
      const response = await request;
      const usage = WithUsage.safeParse(response).data?.usage ?? null;
      return { stopReason: response.stopReason, usage };
    } catch (error) {
      // An agent that is closed in mid-turn may go without a last answer.
      if (cancelled.aborted) return { stopReason: 'cancelled', usage: null };
      return await explain(error, 'turn_failed', 'The turn failed');
    } finally {
      active = undefined;
    }
  }

  async function close(): Promise<void> {
    await child.stop();
    connection.close();
  }

  try {
    return { firstSession: await newSession(signal), newSession, prompt, close };
  } catch (error) {
    await close();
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
  const call = mergeToolUse(toolCall, calls.get(toolCall.toolCallId));
  const permission = await turn.permit(call, signal);
  if (turn.cancelled.signal.aborted) return undefined;
  const chosen = options.find(({ optionId, kind }) =>
    typeof permission === 'string'
      ? kind === OPTION_KINDS[permission]
      : optionId === permission.option,
  );
  return (chosen ?? options.find(({ kind }) => kind === 'reject_once'))?.optionId;
}
