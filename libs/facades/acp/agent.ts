// The agent's side of an ACP connection: its methods, and the sessions that they work on.
import {
  agent,
  type AgentContext,
  type NewSessionRequest,
  type PromptRequest,
  type PromptResponse,
  PROTOCOL_VERSION,
  RequestError,
  type Stream,
} from '@agentclientprotocol/sdk';
import { randomId } from '#base';
import { type AcpSession, takeTurn, type Turn } from './turn.js';

/** mini-me's client resets by opening another session, and never closes one. */
const MAX_SESSIONS = 64;

export interface AcpHost extends Pick<Turn, 'onWarning'> {
  version: string;
  /** `id` is the session's in ACP, and is also fit to name one of errand's. */
  openSession: (id: string, request: NewSessionRequest) => Promise<AcpSession>;
}

export interface AcpConnection {
  /** Resolves when the client has gone. */
  closed: Promise<unknown>;
  /** Cancels every turn, and closes each session once its turn has ended. */
  closeSessions: () => Promise<unknown>;
}

interface OpenSession {
  session: AcpSession;
  turn?: { cancel: AbortController; ended: Promise<unknown> };
}

/** Serves one client. */
export function connectAcp(
  { version, openSession, onWarning }: AcpHost,
  stream: Stream,
): AcpConnection {
  /** The least recently used session is the first. */
  const sessions = new Map<string, OpenSession>();

  async function open(request: NewSessionRequest): Promise<string> {
    const id = `sess_${randomId(20)}`;
    const session = await openSession(id, request);
    const idle = [...sessions].find(([, { turn }]) => !turn);
    if (idle && sessions.size >= MAX_SESSIONS) await close(idle[0]);
    sessions.set(id, { session });
    return id;
  }

  async function close(id: string): Promise<void> {
    const { session, turn } = sessions.get(id) ?? {};
    sessions.delete(id);
    turn?.cancel.abort();
    await turn?.ended;
    await session?.close?.();
  }

  async function prompt(
    request: PromptRequest,
    client: AgentContext,
    withdrawn: AbortSignal,
  ): Promise<PromptResponse> {
    const { sessionId } = request;
    const used = sessions.get(sessionId);
    if (!used) throw RequestError.invalidParams(undefined, `there is no session ${sessionId}`);
    const earlier = used.turn;
    if (earlier && !earlier.cancel.signal.aborted) {
      throw RequestError.invalidRequest(undefined, 'the session is in the middle of a turn');
    }
    sessions.delete(sessionId);
    sessions.set(sessionId, used);

    const cancel = new AbortController();
    const signal = AbortSignal.any([cancel.signal, withdrawn]);
    // A client need not wait for the end of a turn that it has cancelled.
    const response = Promise.resolve(earlier?.ended).then(() =>
      takeTurn(used.session, request, { client, signal, onWarning }),
    );
    const turn = { cancel, ended: Promise.allSettled([response]) };
    used.turn = turn;
    try {
      return await response;
    } finally {
      if (used.turn === turn) used.turn = undefined;
    }
  }

  const { closed } = agent({ name: 'errand' })
    .onRequest('initialize', () => ({
      protocolVersion: PROTOCOL_VERSION,
      agentInfo: { name: 'errand', version },
      agentCapabilities: {
        promptCapabilities: { image: true, embeddedContext: true },
        mcpCapabilities: { http: true },
        sessionCapabilities: { close: {} },
      },
      authMethods: [],
    }))
    .onRequest('session/new', async ({ params, client }) => {
      const sessionId = await open(params);
      // This has to follow the response, from which the client learns the id.
      setImmediate(() => {
        const update = { sessionUpdate: 'available_commands_update', availableCommands: [] };
        client.notify('session/update', { sessionId, update }).catch(() => undefined);
      });
      return { sessionId };
    })
    .onRequest('session/prompt', ({ params, client, signal }) => prompt(params, client, signal))
    .onRequest('session/close', ({ params }) => close(params.sessionId))
    .onNotification('session/cancel', ({ params }) =>
      sessions.get(params.sessionId)?.turn?.cancel.abort(),
    )
    .connect(stream);
  return { closed, closeSessions: () => Promise.all([...sessions.keys()].map(close)) };
}
