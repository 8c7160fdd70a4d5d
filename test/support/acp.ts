import {
  client,
  type ClientConnection,
  type ContentBlock,
  type McpServer,
  type PromptResponse,
  type RequestPermissionRequest,
  type RequestPermissionResponse,
  type SessionUpdate,
  type Stream,
} from '@agentclientprotocol/sdk';

/** One session, as an editor sees it. */
export class EditorSession {
  id = '';
  readonly updates: SessionUpdate[] = [];
  readonly asked: RequestPermissionRequest[] = [];
  /** The options to choose, or whole responses, in order. With none left, none is given. */
  readonly answers: (string | RequestPermissionResponse)[] = [];

  constructor(private readonly agent: ClientConnection['agent']) {}

  prompt(text: string, ...more: ContentBlock[]): Promise<PromptResponse> {
    const prompt: ContentBlock[] = [{ type: 'text', text }, ...more];
    return this.agent.request('session/prompt', { sessionId: this.id, prompt });
  }

  cancel(): Promise<void> {
    return this.agent.notify('session/cancel', { sessionId: this.id });
  }
}

export interface Editor {
  agent: ClientConnection['agent'];
  open(cwd: string, mcpServers?: McpServer[]): Promise<EditorSession>;
}

/** Talks to an ACP agent through the protocol's own client library. */
export async function connectEditor(stream: Stream): Promise<Editor> {
  const sessions = new Map<string, EditorSession>();
  // An update may be handled before the response that names its session.
  function find(id: string): EditorSession {
    const session = sessions.get(id) ?? Object.assign(new EditorSession(agent), { id });
    sessions.set(id, session);
    return session;
  }
  const { agent }: ClientConnection = client({ name: 'test' })
    .onNotification('session/update', ({ params }) => {
      find(params.sessionId).updates.push(params.update);
    })
    .onRequest('session/request_permission', ({ params }) => {
      const { asked, answers } = find(params.sessionId);
      asked.push(params);
      const optionId = answers.shift();
      if (typeof optionId === 'object') return optionId;
      return optionId ? { outcome: { outcome: 'selected', optionId } } : new Promise(() => {});
    })
    .connect(stream);
  await agent.request('initialize', { protocolVersion: 1 });
  return {
    agent,
    open: async (cwd, mcpServers = []) =>
      find((await agent.request('session/new', { cwd, mcpServers })).sessionId),
  };
}
