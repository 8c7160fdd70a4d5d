import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { messageOf, parseJson } from '#base';
import { type JsonObject, parseOrThrow } from '#protocol';
import { ChatRequest } from './request.js';
import { countTokens, ReplyStream, type Turn } from './stream.js';

/** Returns the turn to send, or nothing if it writes to `stream` by itself. */
export type Script = (
  request: ChatRequest,
  stream: ReplyStream,
) => Promise<Turn | void> | Turn | void;

export interface ScriptedModel {
  url: string;
  close(): Promise<void>;
}

export interface ScriptedOptions {
  /** The entries of the model list. By default there is one, `scripted`. */
  models?: (JsonObject & { id: string })[];
  /** Longer prompts are refused as llama.cpp does, and usage is counted. It is not listed. */
  contextTokens?: number;
}

/** An OpenAI-compatible server on loopback that says what it is told. */
export async function startScriptedModel(
  script: Script,
  options: ScriptedOptions = {},
): Promise<ScriptedModel> {
  const server = createServer((request, response) => {
    answer(script, options, request, response).catch((error: unknown) => {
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
  { models = [{ id: 'scripted' }], contextTokens }: ScriptedOptions,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  if (request.url === '/v1/models') {
    sendJson(response, 200, {
      object: 'list',
      data: models.map((model) => ({ object: 'model', ...model })),
    });
  } else if (request.url === '/v1/chat/completions') {
    const chat = parseOrThrow(
      ChatRequest,
      parseJson(await text(request)),
      ({ message }) => new Error(message),
    );
    const tokens = contextTokens && countPromptTokens(chat);
    if (tokens && tokens > contextTokens) {
      sendJson(response, 400, { error: overflow(tokens, contextTokens) });
      return;
    }
    const stream = new ReplyStream(response, chat.model, tokens);
    const turn = await script(chat, stream);
    if (turn) stream.finish(turn);
  } else sendJson(response, 404, { error: { message: 'No such route.' } });
}

/** Four characters are a token. Images are free. */
function countPromptTokens({ messages, tools }: ChatRequest): number {
  const texts = messages.map((message) => ({ ...message, images: undefined }));
  return countTokens(JSON.stringify([texts, tools]));
}

function overflow(promptTokens: number, contextTokens: number): JsonObject {
  return {
    code: 400,
    type: 'exceed_context_size_error',
    message: `request (${promptTokens} tokens) exceeds the available context size (${contextTokens} tokens)`,
    n_prompt_tokens: promptTokens,
    n_ctx: contextTokens,
  };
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
