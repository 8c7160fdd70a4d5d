import { randomUUID } from 'node:crypto';
import { type Artifact, SendMessageRequest, type StreamResponse } from '@a2a-js/sdk';
import {
  type Client as A2aClient,
  ClientFactory,
  createAuthenticatingFetchWithRetry,
  DefaultAgentCardResolver,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';

/** A2A's official client, made from an agent's card. */
export function connectA2a(
  { url, secret }: { url: string; secret: string },
  binding: 'JSONRPC' | 'HTTP+JSON' = 'JSONRPC',
  agent = 'default',
): Promise<A2aClient> {
  const fetchImpl = createAuthenticatingFetchWithRetry(fetch, {
    headers: async () => ({ Authorization: `Bearer ${secret}` }),
    shouldRetryWithHeaders: async () => undefined,
  });
  const Transport = binding === 'JSONRPC' ? JsonRpcTransportFactory : RestTransportFactory;
  return new ClientFactory({
    transports: [new Transport({ fetchImpl })],
    cardResolver: new DefaultAgentCardResolver({ fetchImpl }),
  }).createFromUrl(`${url}/a2a/${agent}/`);
}

interface MessageOptions {
  taskId?: string;
  contextId?: string;
  /** Fields of the job. */
  errand?: object;
  returnImmediately?: boolean;
}

/** A new message, from a text or from parts as they are on the wire. */
export function toMessage(
  content: string | object[],
  { errand, returnImmediately, ...ids }: MessageOptions = {},
): SendMessageRequest {
  const parts = typeof content === 'string' ? [{ text: content }] : content;
  return SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: 'ROLE_USER', parts, ...ids },
    metadata: errand && { errand },
    configuration: { returnImmediately },
  });
}

/** The text that a client has in the artifact `answer` after each event that touches it. */
export function listAnswers(events: StreamResponse[]): string[] {
  const answers: string[] = [];
  function write({ name, parts }: Artifact, append: boolean): void {
    if (name !== 'answer') return;
    const texts = parts.map(({ content }) => (content?.$case === 'text' ? content.value : ''));
    answers.push((append ? answers.at(-1) : '') + texts.join(''));
  }
  for (const { payload } of events) {
    if (payload?.$case === 'task') for (const one of payload.value.artifacts) write(one, false);
    if (payload?.$case === 'artifactUpdate' && payload.value.artifact)
      write(payload.value.artifact, payload.value.append);
  }
  return answers;
}
