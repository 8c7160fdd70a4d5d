// Links a bot to the WeChat account of whoever scans a QR code.
import { z } from 'zod';
import { pause, withTimeout } from '#base';
import { type Fetch, TransportError } from '../channel/index.js';
import { API_URL, callILink } from './client.js';

const MAX_CODES = 3;
const LOGIN_MINUTES = 8;
const MAX_FAILURES_IN_A_ROW = 5;

export const WeChatLogin = z.object({
  token: z.string(),
  url: z.string(),
  bot: z.string(),
  owner: z.string().optional(),
});
export type WeChatLogin = z.infer<typeof WeChatLogin>;

const Code = z.object({ qrcode: z.string(), qrcode_img_content: z.string() });

const Status = z.object({
  status: z.string(),
  redirect_host: z.string().optional(),
  bot_token: z.string().optional(),
  ilink_bot_id: z.string().optional(),
  ilink_user_id: z.string().optional(),
  baseurl: z.string().optional(),
});
type Status = z.infer<typeof Status>;

export interface LoginOptions {
  apiUrl?: string;
  fetch: Fetch;
  /** With it, WeChat can say that this login still holds. */
  current?: WeChatLogin;
  showCode: (content: string) => void;
  /** Gives the digits that the phone shows. `wereWrong` is about those that it gave before. */
  askDigits: (wereWrong: boolean, signal: AbortSignal) => Promise<string>;
}

export function logIn(options: LoginOptions): Promise<WeChatLogin> {
  const { apiUrl: url = API_URL, fetch, current, showCode } = options;
  async function tryCodes(signal: AbortSignal): Promise<WeChatLogin> {
    for (let codes = 0; codes < MAX_CODES; codes++) {
      const request = { local_token_list: current ? [current.token] : [] };
      const route = 'get_bot_qrcode?bot_type=3';
      const code = await callILink({ url, fetch }, route, request, Code, signal);
      showCode(code.qrcode_img_content);
      const login = await followCode(options, code.qrcode, signal);
      if (login) return login;
    }
    throw new Error(`None of ${MAX_CODES} codes was confirmed in time.`);
  }
  const late = new Error(`The login was not confirmed within ${LOGIN_MINUTES} minutes.`);
  return withTimeout(undefined, LOGIN_MINUTES * 60_000, tryCodes, late);
}

/** Gives undefined once the code is of no more use. */
async function followCode(
  { apiUrl = API_URL, fetch, current, askDigits }: LoginOptions,
  qrcode: string,
  signal: AbortSignal,
): Promise<WeChatLogin | undefined> {
  const server = { url: apiUrl, fetch };
  const query = new URLSearchParams({ qrcode });
  for (let failures = 0; ;) {
    const route = `get_qrcode_status?${query.toString()}`;
    const reply = await callILink(server, route, undefined, Status, signal).catch(
      (error: unknown) => {
        // A gateway may cut a long poll.
        if (error instanceof TransportError && ++failures < MAX_FAILURES_IN_A_ROW) return undefined;
        throw error;
      },
    );
    if (reply) failures = 0;
    switch (reply?.status) {
      case 'confirmed':
        return toLogin(reply, server.url);
      case 'binded_redirect':
        if (current) return current;
        throw new Error('This WeChat account is linked already, but not to this channel.');
      case 'expired':
      case 'verify_code_blocked':
        return undefined;
      case 'need_verifycode':
        query.set('verify_code', await askDigits(query.has('verify_code'), signal));
        break;
      case 'scaned_but_redirect':
        if (reply.redirect_host) server.url = `${new URL(apiUrl).protocol}//${reply.redirect_host}`;
        await pause(1, signal);
        break;
      default:
        if (reply?.status === 'scaned') query.delete('verify_code');
        await pause(1, signal);
    }
  }
}

function toLogin(reply: Status, url: string): WeChatLogin {
  const { bot_token: token, ilink_bot_id: bot, ilink_user_id: owner, baseurl } = reply;
  if (!token || !bot) throw new Error('WeChat confirmed the login, but gave no token.');
  return { token, bot, owner, url: baseurl?.replace(/\/+$/, '') || url };
}
