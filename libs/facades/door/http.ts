import type { IncomingMessage, ServerResponse } from 'node:http';
import { stringifyJson } from '#base';
import { IdempotencyKey, parseField } from '#protocol';

export interface JsonAnswer {
  body: unknown;
  status?: number;
  headers?: Record<string, string>;
}

export function readIdempotencyKey({ headers }: IncomingMessage): string | undefined {
  return parseField('Idempotency-Key', IdempotencyKey.optional(), headers['idempotency-key']);
}

export function readSearchParams({ url = '' }: IncomingMessage): URLSearchParams {
  return new URLSearchParams(/\?.*/.exec(url)?.[0]);
}

export function sendAnswer(
  response: ServerResponse,
  { body, status = 200, headers }: JsonAnswer,
): void {
  response.writeHead(status, { 'Content-Type': 'application/json', ...headers });
  response.end(stringifyJson(body));
}

/** `describe` is not called once the client has left, since that is then the cause of the failure. */
export function sendRefusal(
  request: IncomingMessage,
  response: ServerResponse,
  describe: () => JsonAnswer,
): void {
  if (request.socket.destroyed) return;
  const answer = describe();
  if (response.headersSent) return void response.destroy();
  // A client that is still sending would otherwise never read the answer.
  request.resume();
  sendAnswer(response, answer);
}
