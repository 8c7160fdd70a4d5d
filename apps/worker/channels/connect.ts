// Opens a channel's transport from its settings.
import { fetch } from 'undici';
import { parseJson } from '#base';
import { createAgent, createProxyAgent } from '#base/dispatcher';
import { type ChannelSettings, readChannelLogin, type Settings } from '#config';
import type { Fetch, Transport } from '#facades/channel';
import { openTelegram } from '#facades/telegram';
import { openWeChat, WeChatLogin } from '#facades/wechat';

/** A channel's settings with its login, if it needs one. A change to either restarts the channel. */
export type Account =
  | Extract<ChannelSettings, { type: 'telegram' }>
  | (Extract<ChannelSettings, { type: 'wechat' }> & { login: WeChatLogin });

export interface Connection {
  fetch: Fetch;
  close(): Promise<void>;
}

export async function readAccount(
  settings: Settings,
  name: string,
  channel: ChannelSettings,
): Promise<Account> {
  if (channel.type === 'telegram') return channel;
  const login = WeChatLogin.parse(parseJson(await readChannelLogin(settings, name)));
  return { ...channel, login };
}

export function connect({ proxy }: ChannelSettings): Connection {
  const dispatcher = proxy ? createProxyAgent(new URL(proxy)) : createAgent();
  return {
    fetch: (url, init) => fetch(url, { ...init, dispatcher }),
    close: () => dispatcher.destroy(),
  };
}

export function openTransport(account: Account, connection: Connection): Transport {
  const { api_url: apiUrl } = account;
  if (account.type === 'telegram')
    return openTelegram({ token: account.token, apiUrl, fetch: connection.fetch });
  return openWeChat(account.login, connection.fetch);
}
