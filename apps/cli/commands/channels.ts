// `errand channel login`, and what `errand doctor` tries of the channels.
import { createInterface } from 'node:readline/promises';
import { errorMessage, unlessAborted, withTimeout } from '#base';
import {
  type ChannelSettings,
  ConfigError,
  type LiveConfig,
  type Settings,
  writeChannelLogin,
} from '#config';
import { loadConnector } from '#worker';
import { type Flags, listKeyNames, prepareDataFolder, readSettings } from '../settings.js';
import { note, print, stripControls } from '../terminal/output.js';

const IDENTIFY_MS = 20_000;

export async function logInToChannel(flags: Flags, name: string): Promise<void> {
  const settings = readSettings(flags);
  const channels = new Map(Object.entries(settings.channels));
  const channel = channels.get(name);
  if (!channel) {
    const known = [...channels.keys()].join(', ') || 'none';
    throw new ConfigError(`The config file has no channel ${name}. It has: ${known}.`);
  }
  if (channel.type === 'wechat') return linkWeChat(settings, name, channel);
  const bot = await identify(settings, name, channel);
  print(`Telegram needs no login. It accepts the token of ${name}, as ${bot}.`);
}

async function linkWeChat(
  settings: Settings,
  name: string,
  channel: ChannelSettings,
): Promise<void> {
  prepareDataFolder(settings.data);
  const [{ connect, readAccount }, { logIn }, { renderUnicodeCompact }] = await Promise.all([
    loadConnector(),
    import('#facades/wechat'),
    import('uqr'),
  ]);
  const account = await readAccount(settings, name, channel).catch(() => undefined);
  const connection = connect(channel);
  // One reader serves all questions, because it takes in more of a pipe than the line that it gives.
  const input = createInterface({ input: process.stdin });
  const lines = input[Symbol.asyncIterator]();
  const login = await logIn({
    apiUrl: channel.api_url,
    fetch: connection.fetch,
    current: account?.type === 'wechat' ? account.login : undefined,
    showCode(content) {
      print(renderUnicodeCompact(content, { border: 2 }));
      note(`Scan this with WeChat, or open ${stripControls(content)}`);
    },
    askDigits(wereWrong, signal) {
      note(`${wereWrong ? 'Those were wrong. ' : ''}Type the digits that your phone shows:`);
      return unlessAborted(readDigits(lines), signal);
    },
  }).finally(() => {
    input.close();
    return connection.close();
  });
  await writeChannelLogin(settings, name, JSON.stringify(login));
  print(`${name} is linked${login.owner ? `, and its owner is ${login.owner}` : ''}.`);
}

async function readDigits(lines: AsyncIterator<string, unknown>): Promise<string> {
  for (let line = await lines.next(); !line.done; line = await lines.next())
    if (line.value.trim()) return line.value.trim();
  throw new Error('WeChat wants the digits that the phone shows, and the input has ended.');
}

async function identify(
  settings: Settings,
  name: string,
  channel: ChannelSettings,
): Promise<string> {
  const { connect, openTransport, readAccount } = await loadConnector();
  const account = await readAccount(settings, name, channel);
  const connection = connect(channel);
  return withTimeout(undefined, IDENTIFY_MS, (signal) =>
    openTransport(account, connection).identify(signal),
  ).finally(() => connection.close());
}

/** It polls nothing, so it takes no message away from a running worker. */
export async function checkChannels(
  config: LiveConfig,
): Promise<{ found: string; warnings: string[] }> {
  const settings = config.settings();
  const channels = Object.entries(settings.channels);
  const checks = await Promise.all(
    channels.map(async ([name, channel]) => {
      try {
        if (channel.agent && !config.agent(channel.agent))
          throw new Error(`There is no agent ${channel.agent}.`);
        return { line: `${name}: ${await identify(settings, name, channel)}`, isOk: true };
      } catch (error) {
        return { line: `${name}: ${errorMessage(error)}`, isOk: false };
      }
    }),
  );
  const found = checks.map(({ line }) => line).join('\n');
  if (checks.some(({ isOk }) => !isOk)) throw new Error(found);
  const keys = listKeyNames(settings);
  const warnings = channels.flatMap(([name, { key, allow }]) => [
    !keys.includes(key) && `${name} runs only if the key ${key} was made through the API.`,
    allow.includes('*') && `${name} serves anyone, with all the tools of its agent.`,
    allow.length === 0 && `${name} serves nobody yet. Write to the bot, and it tells you your id.`,
  ]);
  return { found, warnings: warnings.filter((warning) => warning !== false) };
}
