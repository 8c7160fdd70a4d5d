import type { IncomingMessage, ServerResponse } from 'node:http';
import { codeOf, messageOf } from '#base';
import { ErrandError, outageOf } from '#protocol';

const RETRY_AFTER_SECONDS = 2;

/** A refusal with one of CSAgent's statuses and texts. */
export class ChatRefusal extends ErrandError {
  constructor(status: number, message: string) {
    super('invalid_request', message, { status });
  }
}

/** Answers a failed request in plain text. `report` gets what is not the caller's fault. */
export function refuse(
  request: IncomingMessage,
  response: ServerResponse,
  thrown: unknown,
  report: (error: unknown) => void,
): void {
  const error = outageOf(thrown) ?? thrown;
  if (codeOf(error) === 'ECONNRESET' && request.socket.destroyed) return;
  const status = error instanceof ErrandError ? error.status : undefined;
  if (status === undefined) report(error);
  if (response.headersSent) {
    response.destroy();
    return;
  }
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  if (error instanceof ErrandError && (status === 429 || status === 503)) {
    response.setHeader('Retry-After', error.retryAfterSeconds ?? RETRY_AFTER_SECONDS);
  }
  // A client that is still sending would otherwise never read the answer.
  request.resume();
  if (status === undefined)
    sendText(response, 500, "errand failed. The server's log has the cause.");
  else sendText(response, status, status === 401 ? 'Unauthorized' : messageOf(error));
}

export function sendText(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, {
    'Content-Type': 'text/plain; charset=utf-8',
    'Content-Length': Buffer.byteLength(text),
    'X-Content-Type-Options': 'nosniff',
  });
  response.end(text);
}
