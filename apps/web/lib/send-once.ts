// A request may take effect though its answer is lost. The person then sees an error, and tries again.
import { randomId, stringifyJson } from '#base';

let failed: { request: string; idempotencyKey: string } | undefined;

/**
 * Sends a request that makes something. `what` tells it from any other. If it is the one that has
 * just failed, it has the same idempotency key again, so errand does not make the thing twice.
 */
export async function sendOnce<T>(
  what: object,
  send: (options: { idempotencyKey: string }) => Promise<T>,
): Promise<T> {
  const request = stringifyJson(what);
  const idempotencyKey = failed?.request === request ? failed.idempotencyKey : randomId(32);
  failed = undefined;
  try {
    return await send({ idempotencyKey });
  } catch (error) {
    failed = { request, idempotencyKey };
    throw error;
  }
}
