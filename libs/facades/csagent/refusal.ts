import type { IncomingMessage, ServerResponse } from 'node:http';
import { errorCode } from '#base';
import { ErrandError, explainFailure } from '#protocol';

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
  if (errorCode(thrown) === 'ECONNRESET' && request.socket.destroyed) return;
  const { status, headers, error } = explainFailure(thrown, report);
  if (response.headersSent) return void response.destroy();
  // A client that is still sending would otherwise never read the answer.
  request.resume();
  response.setHeaders(new Map(Object.entries(headers)));
  sendText(response, status, status === 401 ? 'Unauthorized' : error.message);
}

export function sendText(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, {
    'Content-Type': 'text/plain; charset=utf-8',
    'Content-Length': Buffer.byteLength(text),
    'X-Content-Type-Options': 'nosniff',
  });
  response.end(text);
}
