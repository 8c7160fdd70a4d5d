// What the doors that speak JSON-RPC share.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { stringifyJson } from '#base';
import { explainFailure, hasCode, JsonObject, Refusal } from '#protocol';
import type { Door } from './index.js';

/** JSON-RPC's code for an error that is the server's own to define, such as a spent quota. */
export const SERVER_ERROR = -32_000;

/** JSON-RPC tells a body that cannot be parsed from other bad requests. */
export class UnreadableBody extends Refusal {
  constructor(message: string) {
    super('invalid_request', message);
  }
}

/** Gives the body with its size, since the protocol's library holds it until the answer. */
export async function readBody(door: Door): Promise<{ body: JsonObject; bytes: number }> {
  const body = await door.readJson(JsonObject).catch((error: unknown) => {
    throw hasCode(error, 'invalid_request') ? new UnreadableBody(error.message) : error;
  });
  return { body, bytes: JSON.stringify(body).length };
}

export interface JsonAnswer {
  body: unknown;
  status?: number;
  type?: string;
}

export function sendAnswer(
  response: ServerResponse,
  { body, status = 200, type = 'application/json' }: JsonAnswer,
): void {
  response.writeHead(status, { 'Content-Type': type }).end(stringifyJson(body));
}

/** A `Refuse` whose answer `describe` makes. The status is errand's own unless that gives another. */
export function refuseWithJson(
  request: IncomingMessage,
  response: ServerResponse,
  thrown: unknown,
  report: (fault: unknown) => void,
  describe: (failure: ReturnType<typeof explainFailure>) => JsonAnswer,
): void {
  if (request.socket.destroyed) return;
  const failure = explainFailure(thrown, report);
  if (response.headersSent) return void response.destroy();
  // A client that is still sending would otherwise never read the answer.
  request.resume();
  response.setHeaders(new Map(Object.entries(failure.headers)));
  sendAnswer(response, { status: failure.status, ...describe(failure) });
}
