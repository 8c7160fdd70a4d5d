// Calls of iLink, which is WeChat's API for bots.
import { randomInt } from 'node:crypto';
import { z } from 'zod';
import { parseJson, shorten } from '#base';
import {
  describeCause,
  type Fetch,
  type FetchInit,
  maskToken,
  TransportError,
} from '../channel/index.js';

export const API_URL = 'https://ilinkai.weixin.qq.com';

/** The version of Tencent's client whose requests these are, and the same as one number. */
const VERSION = '2.4.9';
const COMMON_HEADERS = { 'iLink-App-Id': 'bot', 'iLink-App-ClientVersion': String(0x02_04_09) };

const DEAD_TOKEN = -14;
/** The answer to sends that come too quickly, or a day after the user's last message. */
const HELD_BACK = -2;

const Verdict = z.object({
  ret: z.int().optional(),
  errcode: z.int().optional(),
  errmsg: z.string().optional(),
});

export interface Server {
  url: string;
  token?: string;
  fetch: Fetch;
}

/** iLink has answered, with a code for a failure. */
export class ILinkRefusal extends TransportError {}

/** Without a `body`, it is a GET. */
export async function callILink<T>(
  server: Server,
  route: string,
  body: object | undefined,
  reply: z.ZodType<T>,
  signal: AbortSignal,
): Promise<T> {
  const { url, token } = server;
  const post = body && {
    method: 'POST',
    headers: {
      ...COMMON_HEADERS,
      'Content-Type': 'application/json',
      AuthorizationType: 'ilink_bot_token',
      'X-WECHAT-UIN': btoa(String(randomInt(2 ** 32))),
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: JSON.stringify({ ...body, base_info: { channel_version: VERSION } }),
  };
  const init = { headers: COMMON_HEADERS, ...post, signal };
  const response = await reach(server, `${url}/ilink/bot/${route}`, init);
  const json = parseJson(await response.text());
  if (!response.ok) throw new TransportError(`WeChat answered HTTP ${response.status}.`);
  const { ret, errcode, errmsg = '' } = Verdict.safeParse(json).data ?? {};
  if (ret === DEAD_TOKEN || errcode === DEAD_TOKEN) {
    const message = 'The login to WeChat has ended. Run errand channel login again.';
    throw new TransportError(message, { retryAfterSeconds: 3600 });
  }
  const code = ret || errcode;
  if (code) {
    const message = `WeChat answered ${code}: ${shorten(maskToken(errmsg, token), 200)}`;
    // Other codes are not documented, and a message that is refused for good holds up its chat.
    const terms = code === HELD_BACK ? { retryAfterSeconds: 60 } : { patienceSeconds: 300 };
    throw new ILinkRefusal(message, terms);
  }
  const parsed = reply.safeParse(json);
  if (parsed.success) return parsed.data;
  throw new TransportError(`WeChat's answer to ${route.replace(/\?.*/, '')} has an unknown form.`);
}

export function reach({ fetch, token }: Server, url: string, init: FetchInit): Promise<Response> {
  return fetch(url, init).catch((error: unknown) => {
    throw new TransportError(maskToken(`WeChat cannot be reached: ${describeCause(error)}`, token));
  });
}
