import type { IncomingMessage, ServerResponse } from 'node:http';
import { codeOf, messageOf } from '#base';
import { outageOf, Refusal } from '#protocol';

const RETRY_AFTER_SECONDS = 2;

/** A refusal with one of CSAgent's statuses and texts. */
export class ChatRefusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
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
  const status = statusOf(error);
  if (status === undefined) report(error);
  if (response.headersSent) {
    response.destroy();
    return;
  }
  if (status === 401) response.setHeader('WWW-Authenticate', 'Bearer');
  if (error instanceof Refusal && (status === 429 || status === 503)) {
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

function statusOf(error: unknown): number | undefined {
  if (error instanceof ChatRefusal) return error.status;
  return error instanceof Refusal ? error.status : undefined;
}
