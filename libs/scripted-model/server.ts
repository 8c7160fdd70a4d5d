import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageOf, parseJson, parseOrThrow } from '#protocol';
import { ChatRequest } from './request.js';
import { ReplyStream, type Turn } from './stream.js';

/** Returns the turn to send, or nothing if it writes to `stream` by itself. */
export type Script = (
  request: ChatRequest,
  stream: ReplyStream,
) => Promise<Turn | void> | Turn | void;

export interface ScriptedModel {
  url: string;
  close(): Promise<void>;
}

/** An OpenAI-compatible server on loopback with one model, `scripted`, that says what it is told. */
export async function startScriptedModel(script: Script): Promise<ScriptedModel> {
  const server = createServer((request, response) => {
    answer(script, request, response).catch((error: unknown) => {
      if (response.headersSent) response.destroy();
      else sendJson(response, 400, { error: { message: messageOf(error) } });
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const address = server.address();
  if (typeof address !== 'object' || !address) throw new Error('The scripted model has no port.');
  return {
    url: `http://127.0.0.1:${address.port}/v1`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

async function answer(
  script: Script,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if (request.url === '/v1/models') {
    sendJson(response, 200, { object: 'list', data: [{ id: 'scripted', object: 'model' }] });
  } else if (request.url === '/v1/chat/completions') {
    const chat = parseOrThrow(
      ChatRequest,
      parseJson(await text(request)),
      ({ message }) => new Error(message),
    );
    const stream = new ReplyStream(response, chat.model);
    const turn = await script(chat, stream);
    if (turn) stream.finish(turn);
  } else sendJson(response, 404, { error: { message: 'No such route.' } });
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
}

/** How many replies the model has given since the last user message. */
export function stepOf({ messages }: ChatRequest): number {
  const prompt = messages.findLastIndex(({ role }) => role === 'user');
  return messages.slice(prompt).filter(({ role }) => role === 'assistant').length;
}

/** A script that gives each job these turns, and the last one again after that. */
export function inOrder(...turns: (Turn | Script)[]): Script {
  return (request, stream) => {
    const turn = turns[Math.min(stepOf(request), turns.length - 1)];
    return typeof turn === 'function' ? turn(request, stream) : turn;
  };
}
