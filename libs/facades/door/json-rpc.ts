// What the doors that speak JSON-RPC share.
import { hasCode, JsonObject, Refusal } from '#protocol';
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
