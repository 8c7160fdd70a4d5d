import { mkdir, realpath, stat } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import {
  type AgentContext,
  type NewSessionRequest,
  type PromptRequest,
  RequestError,
} from '@agentclientprotocol/sdk';
import { randomId } from '#base';
import { removeTree } from '#base/disk';
import type { LiveConfig } from '#config';
import type { Sandbox } from '#sandbox';
import { type Conversation, openConversation } from '../../standalone/conversation.js';
import { openLocalServices } from '../../standalone/services.js';
import { sessionConfig } from './config.js';
import { takeTurn, type TurnResponse } from './turn.js';

/** mini-me's client resets by opening another session, and never closes one. */
const MAX_SESSIONS = 64;

interface Session {
  conversation: Conversation;
  workspace: string;
  turn?: { cancel: AbortController; ended: Promise<unknown> };
  release: () => Promise<unknown>;
}

export interface Sessions {
  open(request: NewSessionRequest): Promise<string>;
  prompt(request: PromptRequest, client: AgentContext, signal: AbortSignal): Promise<TurnResponse>;
  cancel(id: string): void;
  close(id: string): Promise<void>;
  closeAll(): Promise<void>;
}

export function openSessions(config: LiveConfig, sandbox: Sandbox, parent: string): Sessions {
  const shared = openLocalServices(sessionConfig(config, [], parent), sandbox);
  /** The least recently used first. */
  const sessions = new Map<string, Session>();

  async function close(id: string): Promise<void> {
    const session = sessions.get(id);
    sessions.delete(id);
    session?.turn?.cancel.abort();
    await session?.turn?.ended;
    await session?.release();
  }

  async function open({ cwd, mcpServers }: NewSessionRequest): Promise<string> {
    const workspace = await directoryAt(cwd);
    const id = `sess_${randomId(20)}`;
    const scratch = join(parent, id);
    await mkdir(scratch);
    const own =
      mcpServers.length > 0
        ? openLocalServices(sessionConfig(config, mcpServers, workspace), sandbox)
        : undefined;
    const place = { workspace, scratch, forgetsCancelled: true };
    const conversation = await openConversation(own ?? shared, place);
    const idle = [...sessions].find(([, { turn }]) => !turn);
    if (idle && sessions.size >= MAX_SESSIONS) await close(idle[0]);
    const release = (): Promise<unknown> => Promise.all([own?.close(), removeTree(scratch)]);
    sessions.set(id, { conversation, workspace, release });
    return id;
  }

  const prompt: Sessions['prompt'] = async (request, client, withdrawn) => {
    const { sessionId } = request;
    const session = sessions.get(sessionId);
    if (!session) throw RequestError.invalidParams(undefined, `there is no session ${sessionId}`);
    const earlier = session.turn;
    if (earlier && !earlier.cancel.signal.aborted) {
      throw RequestError.invalidRequest(undefined, 'the session is in the middle of a turn');
    }
    sessions.delete(sessionId);
    sessions.set(sessionId, session);

    const cancel = new AbortController();
    const signal = AbortSignal.any([cancel.signal, withdrawn]);
    // A client need not wait for the end of a turn that it has cancelled.
    const response = Promise.resolve(earlier?.ended).then(() =>
      takeTurn(session, request, client, signal),
    );
    const turn = { cancel, ended: Promise.allSettled([response]) };
    session.turn = turn;
    try {
      return await response;
    } finally {
      if (session.turn === turn) session.turn = undefined;
    }
  };

  return {
    open,
    prompt,
    cancel: (id) => sessions.get(id)?.turn?.cancel.abort(),
    close,
    async closeAll() {
      await Promise.all([...sessions.keys()].map(close));
      await shared.close();
    },
  };
}

async function directoryAt(cwd: string): Promise<string> {
  const stats = isAbsolute(cwd) ? await stat(cwd).catch(() => undefined) : undefined;
  if (stats?.isDirectory()) return realpath(cwd);
  throw RequestError.invalidParams(undefined, 'cwd must be the absolute path of a directory');
}
