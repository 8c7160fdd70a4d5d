import { createHmac } from 'node:crypto';
import { withTimeout } from '#base';
import { type LiveConfig, outsideNetwork } from '#config';
import { describeConnectionError, guardedFetch, HostRefusedError } from '#sandbox';
import type { Deliver } from '#store';

const TIMEOUT_MS = 15_000;

/** Posts an event, signed as Standard Webhooks has it. */
export function webhookSender(config: LiveConfig): Deliver {
  return async ({ key, url, id, body }, stopped) => {
    const settings = config.settings();
    const secret =
      settings.keys.find(({ name }) => name === key)?.webhook_secret ?? settings.webhook_secret;
    if (secret === undefined) throw new Error('this worker has no webhook secret for the key');
    const timestamp = String(Math.floor(Date.now() / 1000));
    const signature = createHmac('sha256', Buffer.from(secret, 'base64'))
      .update(`${id}.${timestamp}.${body}`)
      .digest('base64');
    const headers = {
      'content-type': 'application/json',
      'webhook-id': id,
      'webhook-timestamp': timestamp,
      'webhook-signature': `v1,${signature}`,
    };
    const request = { method: 'POST', headers, body, redirect: 'manual' } as const;
    let status: number;
    try {
      status = await withTimeout(stopped, TIMEOUT_MS, async (signal) => {
        const response = await guardedFetch(outsideNetwork(settings), url, { ...request, signal });
        await response.body?.cancel();
        return response.status;
      });
    } catch (error) {
      if (error instanceof HostRefusedError) return error.message;
      throw new Error(describeConnectionError(error), { cause: error });
    }
    if (status === 410) return 'the receiver answered 410';
    if (status >= 300) throw new Error(`the receiver answered ${status}`);
    return undefined;
  };
}
